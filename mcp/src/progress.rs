//! Progress notifications, for a call that came with a token.

use std::time::Duration;

use pulse_engine::{Progress, with_progress};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::watch;

const PAUSE: Duration = Duration::from_millis(250);

pub(crate) async fn notifying<T>(
    context: &RequestContext<RoleServer>,
    call: impl Future<Output = T>,
) -> T {
    let Some(token) = context.meta.get_progress_token() else {
        return call.await;
    };
    let (sender, mut latest) = watch::channel(None);
    let notify = async {
        // The protocol needs a figure that only rises, so each step adds another hundred.
        let (mut last_step, mut total, mut sent) = (String::new(), 0.0, -1.0);
        while latest.changed().await.is_ok() {
            tokio::time::sleep(PAUSE).await;
            let Some(Progress { step, share }) = latest.borrow_and_update().clone() else {
                continue;
            };
            if step != last_step {
                (last_step, total) = (step.clone(), total + 100.0);
            }
            let done = total - 100.0 + (share * 1000.0).floor() / 10.0;
            if done > sent {
                sent = done;
                let progress = ProgressNotificationParam::new(token.clone(), done)
                    .with_total(total)
                    .with_message(step);
                drop(context.peer.notify_progress(progress).await);
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        answer = with_progress(move |progress| drop(sender.send(Some(progress))), call) => answer,
        never = notify => never,
    }
}
