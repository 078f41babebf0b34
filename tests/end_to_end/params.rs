//! A caller that has only the tool list and error messages can learn any operator's params.

use serde_json::json;

use crate::cohort;

const DATA: &str = "amount,day,tags,shop\n1.5,2025-01-05,a|b,north\n2.5,2025-02-05,a,south\n3.5,2025-03-05,a|b,north\n";

#[test]
fn a_missing_mistyped_or_wrong_param_lists_them_all() {
    let workspace = cohort(DATA);
    let mut server = workspace.serve(&[]);
    for params in [
        json!({}),
        json!({"percentile": "high"}),
        json!({"percentile": 101}),
        json!({"p": 90}),
    ] {
        let slot = json!({"type": "AGG_PERCENTILE", "field": "amount", "params": params});
        let error = &server.process(json!({"aggregations": [slot]}))["errors"][0];
        let listing = ". The params of AGG_PERCENTILE: `percentile` (number, required): From 0 to 100. `ordered` (boolean): For a category";
        assert!(
            error["message"].as_str().unwrap().contains(listing),
            "{error}"
        );
    }
    let misplaced = json!({"type": "AGG_PERCENTILE", "field": "amount", "percentile": 90});
    let error = &server.process(json!({"aggregations": [misplaced]}))["errors"][0];
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains("go in `params`"),
        "{error}"
    );
}

#[test]
fn every_listed_operator_answers_an_unknown_param_as_the_reference_page_does() {
    let page = include_str!("../../docs/operators.md");
    let workspace = cohort(DATA);
    let mut server = workspace.serve(&[]);
    let listing = server.request("tools/list", json!({}));
    let mut tools = listing["result"]["tools"].as_array().unwrap().iter();
    let process = tools.find(|tool| tool["name"] == "pulse_process").unwrap();
    let mut checked = 0;
    for (list, schema) in process["inputSchema"]["properties"].as_object().unwrap() {
        let names = schema["items"]["properties"]["type"]["enum"].as_array();
        for name in names.into_iter().flatten().filter_map(|name| name.as_str()) {
            let (_, entry) = page.split_once(&format!("### {name}\n")).expect(name);
            let params = entry
                .lines()
                .skip(2)
                .map_while(|line| line.strip_prefix("- "));
            let expected = match Vec::from_iter(params).join(" ") {
                params if params.is_empty() => format!("{name} takes no params."),
                params => format!("The params of {name}: {params}"),
            };
            let fields = [
                json!("amount"),
                json!("day"),
                json!("tags"),
                json!("shop"),
                json!(null),
            ];
            let messages = fields.map(|field| {
                let slot = json!({"type": name, "field": field, "params": {"help": true}});
                server.process(json!({list: [slot]}))["errors"][0]["message"].take()
            });
            let lists_them =
                |message: &serde_json::Value| message.as_str().unwrap().ends_with(&expected);
            assert!(messages.iter().any(lists_them), "{messages:#?}");
            checked += 1;
        }
    }
    assert_eq!(checked, page.matches("\n### ").count());
}
