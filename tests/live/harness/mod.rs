//! One control plane on loopback for all live tests, and a namespace for each.
//!
//! A test starts with `let Some(lab) = Lab::start() else { return };`.

mod api;
mod kinds;
mod kubelet;
mod lab;
mod node;
mod plane;
mod process;
mod programs;
mod proxy;
mod replay;
mod tunnel;
mod user;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use api::Api;
pub use kubelet::Kubelet;
pub use lab::{Lab, deployment, stateful_set};
pub use node::Node;
pub use plane::SpareServer;
pub use process::Running;
pub use programs::extra_programs;
pub use proxy::{Fault, Proxy, Seen};
use tokio::runtime::{Builder, Runtime};
pub use tunnel::Tunnel;
pub use user::User;

/// Only a failing test waits this long, so it can allow for a very busy machine.
const DEADLINE: Duration = Duration::from_secs(180);

/// Asks until `look` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub fn in_background(future: impl Future<Output = ()> + Send + 'static) {
    RUNTIME.spawn(future);
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(DEADLINE, future).await.expect("an end before the deadline") })
}
