//! Drives a command against a cluster: reads, gates, guarded writes, deadlines and following.

mod adopt;
mod change;
mod console;
mod ending;
mod follow;
mod options;
mod procedure;
mod proposal;
mod rights;
mod session;
pub mod target;

pub use adopt::{Handover, find_adopter};
pub use change::change;
pub use console::Console;
pub use ending::within_limits;
pub use follow::{Followed, follow, look_once};
pub use options::{DryRun, WriteOptions};
pub use procedure::{Procedure, step_through};
pub use proposal::Proposal;
pub use rights::check_rights;
pub use session::Session;
