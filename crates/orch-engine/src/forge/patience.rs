//! Waiting out a host's rate limit, and its short outages.

use std::time::Duration;

use jiff::Timestamp;
use orch_core::forge::ForgeError;
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::progress::Progress;

/// The pause before each further attempt, where the host does not name a time.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

/// Runs `operation`, and again after a failure that may pass, a few times at most.
///
/// Each wait is reported and can be cancelled. `operation` must be safe to repeat, as reads and
/// the writes of [`once`](orch_core::forge::once) are.
pub async fn patiently<T, E: Into<Error>, F: Future<Output = Result<T, E>>>(
    progress: &Progress,
    cancel: &CancellationToken,
    operation: impl Fn() -> F,
) -> Result<T, Error> {
    let attempts = async {
        let mut pauses = PAUSES.into_iter();
        loop {
            let error = match operation().await.map_err(Into::into) {
                Err(Error::Host(error)) if error.is_transient() => error,
                result => return result,
            };
            let pause = match (pauses.next(), &error) {
                (None, _) => return Err(error.into()),
                (Some(_), ForgeError::RateLimited { until }) => {
                    until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
                }
                (Some(pause), _) => pause,
            };
            progress.note(format!("{error}; trying again in {:.0} s", pause.as_secs_f32()));
            tokio::time::sleep(pause).await;
        }
    };
    cancel.run_until_cancelled(attempts).await.unwrap_or(Err(Error::Cancelled))
}
