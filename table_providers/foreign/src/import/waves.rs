use pulse_diagnostics::Result;

/// Enough for threads to even out their loads, and few enough to keep memory small.
const ITEMS_PER_THREAD: usize = 8;

/// Hands `items` to `work` a few at a time, and each result to `finish`, all in order.
///
/// Taking the next items and finishing the last result, which are serial input and output, go on
/// while `work` runs. `work` is expected to spread itself over the threads.
pub fn in_waves<Item: Send, Done: Send>(
    items: impl Iterator<Item = Result<Item>> + Send,
    mut work: impl FnMut(Vec<Item>) -> Result<Done> + Send,
    mut finish: impl FnMut(Done) -> Result<()> + Send,
) -> Result<()> {
    let size = ITEMS_PER_THREAD * rayon::current_num_threads();
    let mut items = items.fuse();
    // A fault waits for the items before it, so the earliest is reported at any thread count.
    let mut fault = None;
    let mut take = || {
        let mut wave = Vec::new();
        while wave.len() < size && fault.is_none() {
            match items.next() {
                Some(Ok(item)) => wave.push(item),
                Some(Err(error)) => fault = Some(error),
                None => break,
            }
        }
        wave
    };
    rayon::scope(|_| -> Result<()> {
        let (mut wave, mut done) = (take(), None);
        while !wave.is_empty() {
            let (next, worked) = rayon::join(
                || done.map_or(Ok(()), &mut finish).map(|()| take()),
                || work(wave),
            );
            (wave, done) = (next?, Some(worked?));
        }
        done.map_or(Ok(()), &mut finish)
    })?;
    fault.map_or(Ok(()), Err)
}
