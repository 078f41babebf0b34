//! Writes docs/operators.md from the catalogue, and checks that it is current.

use pulse_operators::aggregate::AGGREGATORS;
use pulse_operators::attribute::ATTRIBUTES;
use pulse_operators::feature::FEATURES;
use pulse_operators::filter::FILTERS;
use pulse_operators::group::GROUPERS;
use pulse_operators::window::WINDOWS;
use pulse_operators::{Family, FieldUse, Info, Kinds, Operator, Slot, Weights, decode};
use serde_json::json;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/operators.md");
const REGENERATE: &str = "PULSE_REGENERATE=1 cargo test --workspace --test reference";

/// In the order that a request applies them.
fn families() -> Vec<Section> {
    vec![
        section(&FEATURES),
        section(&FILTERS),
        section(&ATTRIBUTES),
        section(&GROUPERS),
        section(&AGGREGATORS),
        section(&WINDOWS),
    ]
}

/// Sets of types that many operators take, the larger first.
const TYPE_NAMES: [(&str, Kinds); 2] = [("scalar", Kinds::SCALAR), ("numeric", Kinds::NUMERIC)];

struct Section {
    list: &'static str,
    text: String,
    /// Each `OPERATOR.param` that has no description.
    undescribed: Vec<String>,
}

fn joined<T: AsRef<str>>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.as_ref().to_owned())).join(separator)
}

fn as_code<'a>(names: impl IntoIterator<Item = &'a &'a str>) -> String {
    joined(names.into_iter().map(|name| format!("`{name}`")), ", ")
}

fn types(kinds: Kinds) -> String {
    let mut names = kinds.names();
    for (name, set) in TYPE_NAMES {
        let members = set.names();
        if members.iter().all(|member| names.contains(member)) {
            names.retain(|own| !members.contains(own));
            names.insert(0, name);
        }
    }
    names.join(", ")
}

fn facts(info: &Info) -> String {
    let field = match info.field {
        FieldUse::Required => format!("Field: {}", types(info.accepts)),
        FieldUse::Optional => format!("Field (optional): {}", types(info.accepts)),
        FieldUse::None => "No field".to_owned(),
    };
    let weights = match info.weights {
        Weights::Both => Some("both kinds"),
        Weights::FrequencyOnly => Some("frequency"),
        Weights::Meaningless | Weights::Unsupported => Some("refused"),
        Weights::Ignored => None,
    };
    let intents = info.intents.iter().map(|intent| json!(intent).to_string());
    let facts = [
        Some(field),
        (!info.keys.is_empty()).then(|| format!("Keys: {}", as_code(info.keys))),
        weights.map(|weights| format!("Weights: {weights}")),
        (!info.intents.is_empty())
            .then(|| format!("Intents: {}", joined(intents, ", ").replace('"', ""))),
        (!info.streams).then(|| "Holds records".to_owned()),
    ];
    joined(facts.into_iter().flatten(), " · ")
}

fn entry<Output>(operator: &Operator<Output>) -> String {
    let Info { name, summary, .. } = operator.info;
    let params = operator.params();
    let params = joined(params.iter().map(|param| format!("- {param}\n")), "");
    format!(
        "### {name}\n{summary}\n- {}\n{params}",
        facts(&operator.info)
    )
}

fn section<Output>(family: &Family<Output>) -> Section {
    let Family {
        list,
        keys,
        operators,
        unsupported,
    } = family;
    let links = operators.iter().map(|operator| {
        let name = operator.info.name;
        format!("[{name}](#{})", name.to_lowercase())
    });
    let mut text = format!("## {list}\n\n{}\n\n", joined(links, ", "));
    if !keys.is_empty() {
        text += &format!("Each also takes {}.\n\n", as_code(*keys));
    }
    if !unsupported.is_empty() {
        text += &format!("Not supported: {}.\n\n", as_code(*unsupported));
    }
    text += &joined(operators.iter().map(entry), "\n");
    let undescribed = operators.iter().flat_map(|operator| {
        let params = operator.params().into_iter();
        params
            .filter(|param| param.description.is_empty())
            .map(|param| format!("{}.{}", operator.info.name, param.name))
    });
    Section {
        list,
        text,
        undescribed: undescribed.collect(),
    }
}

fn slot_keys() -> String {
    let schema = decode::schema_of::<Slot>();
    let keys = schema["properties"].as_object().unwrap().iter();
    let rows = keys.filter_map(|(key, property)| {
        let meaning = property["description"].as_str()?.replace('|', "\\|");
        Some(format!("| `{key}` | {meaning} |\n"))
    });
    format!("| Key | Meaning |\n|---|---|\n{}", joined(rows, ""))
}

fn page() -> String {
    let families = families();
    let lists = joined(
        families
            .iter()
            .map(|Section { list, .. }| format!("[{list}](#{list})")),
        ", ",
    );
    let sets = TYPE_NAMES.map(|(name, set)| format!("*{name}* is {}", set.names().join(", ")));
    format!(
        "# Operators\n\n\
        <!-- Made from the catalogue by: {REGENERATE} -->\n\n\
        What can stand in each list of a [request](requests.md): {lists}. A slot names its operator in `type`. \
        Under each operator, the first item says what it takes, and the others are its `params`.\n\n\
        | Term | Meaning |\n|---|---|\n\
        | Field | The types that `field` may have: {}. |\n\
        | Keys | The other [slot keys](#slot-keys) that it reads. |\n\
        | Weights | The kinds that it applies. Under any other, the slot needs `\"weight\": null`. Without this term, weights do not concern it. |\n\
        | Intents | The kinds of question that it helps to answer. |\n\
        | Holds records | Its memory grows with the records that it reads. |\n\n\
        {}\n## Slot keys\n\n{}",
        sets.join("; "),
        joined(families.iter().map(|section| &section.text), "\n"),
        slot_keys(),
    )
}

#[test]
fn the_operator_reference_is_current() {
    if std::env::var_os("PULSE_REGENERATE").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    let written = std::fs::read_to_string(PAGE).unwrap_or_default();
    assert!(
        written.lines().eq(page().lines()),
        "docs/operators.md is out of date; run {REGENERATE}"
    );
}

#[test]
fn every_param_is_described() {
    let undescribed = families()
        .into_iter()
        .flat_map(|section| section.undescribed);
    assert_eq!(Vec::from_iter(undescribed), [""; 0]);
}
