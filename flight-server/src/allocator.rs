//! Giving the memory that statements have freed back to the system.

use std::time::Duration;

use mimalloc as _;
use tokio_util::task::AbortOnDropHandle;

const INTERVAL: Duration = Duration::from_secs(1);

#[allow(unsafe_code)]
unsafe extern "C" {
    /// It takes no pointer, and any thread may call it at any time.
    safe fn mi_collect(force: bool);
}

/// mimalloc returns memory only as it is used, so an idle process would stay at its peak.
/// This goes on until the result is dropped.
pub(crate) fn keep_trimming() -> impl Sized {
    // The kernel would fill in each huge page that is partly free. They made TPC-H no faster.
    #[cfg(target_os = "linux")]
    if let Err(error) = nix::sys::prctl::set_thp_disable(true) {
        tracing::debug!(%error, "could not turn huge pages off");
    }
    AbortOnDropHandle::new(tokio::spawn(async {
        loop {
            tokio::time::sleep(INTERVAL).await;
            mi_collect(false);
        }
    }))
}
