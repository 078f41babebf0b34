/// Edit distance is quadratic, and no name that a person mistypes is longer than this.
const LONGEST_COMPARED: usize = 200;
/// Bounds the time that a refusal takes over a huge dictionary.
const MOST_COMPARED: usize = 200_000;

/// The candidate that `given` most likely stands for: under four edits away, and fewer edits
/// than `given` has characters. Case is free, and the earlier candidate wins a tie.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let length = given.chars().count();
    if length > LONGEST_COMPARED {
        return None;
    }
    let too_far = length.min(4);
    candidates
        .into_iter()
        .take(MOST_COMPARED)
        .filter(|candidate| candidate.chars().count().abs_diff(length) < too_far)
        .map(|candidate| {
            (
                strsim::levenshtein(&given, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance < too_far)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
