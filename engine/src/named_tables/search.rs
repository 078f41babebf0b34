//! Finds the stored value for what a person called it.

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::LabelTable;

/// Edit distance is quadratic, and no name that a person mistypes is longer than this.
const LONGEST_COMPARED: usize = 200;
const LEAST_SIMILARITY: f64 = 0.6;

#[derive(Serialize)]
pub(crate) struct Match<'a> {
    key: &'a str,
    value: &'a str,
    score: f64,
}

/// The rows that resemble `query`, best first; for no query, every row.
pub(crate) fn search<'a>(table: &'a LabelTable, query: &str) -> Vec<Match<'a>> {
    let query = query.trim();
    let rows = table.rows.iter();
    if query.is_empty() {
        let score = 0.0;
        return rows
            .map(|(key, value)| Match { key, value, score })
            .collect();
    }
    let folded = fold(query);
    let score = |text: &str| match text == query {
        true => 1.0,
        false => likeness(&folded, &fold(text)),
    };
    let mut matches: Vec<Match> = rows
        .map(|(key, value)| Match {
            key,
            value,
            score: score(key).max(score(value)),
        })
        .filter(|found| found.score > 0.0)
        .collect();
    // "C++" and "C#" fold alike, so the very spelling comes first.
    let rank = |found: &Match| {
        let is_verbatim = found.key == query || found.value == query;
        (!is_verbatim, found.value.len())
    };
    matches.sort_by(|one, other| {
        let by_score = other.score.total_cmp(&one.score);
        by_score.then(rank(one).cmp(&rank(other)))
    });
    matches
}

/// Without case, accents, spaces or punctuation.
fn fold(text: &str) -> String {
    text.nfkd()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn likeness(query: &str, text: &str) -> f64 {
    let [asked, length] = [query, text].map(|text| text.chars().count());
    let longer = asked.max(length);
    let similarity = |edits: usize| 1.0 - edits as f64 / longer as f64;
    if asked == 0 {
        return 0.0;
    } else if text == query {
        return 1.0;
    } else if text.starts_with(query) {
        return 0.9;
    }
    let as_part = if text.contains(query) { 0.8 } else { 0.0 };
    if longer > LONGEST_COMPARED || similarity(asked.abs_diff(length)) < LEAST_SIMILARITY {
        return as_part;
    }
    match strsim::osa_distance(query, text) {
        edits if similarity(edits) < LEAST_SIMILARITY => as_part,
        1 if longer > 3 => 0.88,
        edits => as_part.max((85.0 * similarity(edits)).round() / 100.0),
    }
}
