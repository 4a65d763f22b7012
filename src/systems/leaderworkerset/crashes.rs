//! A group that is made anew at each restart never shows a crash loop in its pods. Only its set's events count the crashes.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::{CONTROLLER_REVISION, Event, Failure, Health, Object, Outlook, Pod, Reason, Snapshot};

const FEWEST_CRASHES: u64 = 3;
/// Crashes further apart are no loop.
const WITHIN: SignedDuration = SignedDuration::from_mins(30);

pub struct Crashes<'a> {
    set: &'a Object,
    snapshot: &'a Snapshot,
    /// By leader. Most sets never need it.
    counts: OnceCell<HashMap<String, u64>>,
}

impl<'a> Crashes<'a> {
    pub fn of(set: &'a Object, snapshot: &'a Snapshot) -> Self {
        Self { set, snapshot, counts: OnceCell::new() }
    }

    /// A pod that has crashed is failing, if its group has been recreated for that again and again.
    pub fn judge(&self, leader: &str, pod: Arc<Pod>) -> Arc<Pod> {
        let is_loop = || self.counts.get_or_init(|| self.count()).get(leader) >= Some(&FEWEST_CRASHES);
        let Some(exit) = pod.exit.as_ref().filter(|_| pod.health == Health::Starting && is_loop()) else { return pod };
        let message = format!(
            "keeps crashing: container {} has ended ({}), and its group is made anew each time",
            exit.container, exit.how
        );
        let reason = Event::RECREATE_GROUP.to_owned();
        let failure = Some(Failure { code: Reason::CrashLoop, reason, message, outlook: Outlook::Poor });
        Arc::new(Pod { health: Health::Failing, failure, ..Pod::clone(&pod) })
    }

    /// Since the newest template came, which may have cured what went before.
    fn count(&self) -> HashMap<String, u64> {
        let revisions = self.snapshot.children(self.set, &CONTROLLER_REVISION);
        let newest = revisions.filter_map(|it| it.meta().creation_timestamp.parse::<Timestamp>().ok()).max();
        let mut events = Event::all(self.snapshot, self.set.namespace());
        events.retain(|event| event.reason == Event::RECREATE_GROUP && event.uid == self.set.uid());
        let since = newest.zip(events.last().and_then(|event| event.last?.checked_sub(WITHIN).ok()));
        let mut counts = HashMap::new();
        for event in events.iter().filter(|event| since.is_some_and(|(one, other)| event.first >= Some(one.max(other))))
        {
            let leader = event.message.split_once("leader pod ").and_then(|(_, rest)| rest.split(' ').next());
            *counts.entry(leader.unwrap_or_default().to_owned()).or_default() += event.count;
        }
        counts
    }
}
