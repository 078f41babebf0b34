//! A bar on the terminal for long imports and exports.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use pulse_engine::{Progress, with_progress};

use crate::print::printable;

/// A command that is over sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const STEPS: u64 = 1000;

pub async fn with_bar<T>(command: impl Future<Output = T>) -> T {
    if !io::stderr().is_terminal() {
        return command.await;
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(STEPS).with_style(style.expect("the template is valid"));
    let (shown, start) = (bar.clone(), Instant::now());
    let draw = move |Progress { step, share }| {
        if start.elapsed() >= DELAY && !shown.is_finished() {
            shown.set_message(printable(&step));
            shown.set_position((share * STEPS as f64) as u64);
        }
    };
    let outcome = with_progress(draw, command).await;
    bar.finish_and_clear();
    outcome
}
