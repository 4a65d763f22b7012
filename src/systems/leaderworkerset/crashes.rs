//! A group that is made anew at each restart never shows a crash loop in its pods. Only its set's events count the crashes.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::{CONTROLLER_REVISION, Event, Exit, Failure, Health, Object, Outlook, Pod, Reason, Snapshot};

const FEWEST_CRASHES: u64 = 3;
/// Crashes further apart are no loop.
const WITHIN: SignedDuration = SignedDuration::from_mins(30);

pub struct Crashes<'a> {
    set: &'a Object,
    snapshot: &'a Snapshot,
    /// By leader, with the time of the last. Most sets never need it.
    counts: OnceCell<HashMap<String, (u64, Option<Timestamp>)>>,
}

impl<'a> Crashes<'a> {
    pub fn of(set: &'a Object, snapshot: &'a Snapshot) -> Self {
        Self { set, snapshot, counts: OnceCell::new() }
    }

    /// Whether this leader is being deleted for one more crash of many.
    pub fn have_ended(&self, leader: &Object) -> bool {
        let is_since_creation =
            |last| leader.meta().creation_timestamp.parse::<Timestamp>().is_ok_and(|made| last > made);
        leader.is_terminating() && self.last_of_loop(leader.name()).is_some_and(is_since_creation)
    }

    /// A pod that has crashed is failing, if its group has been recreated for that again and again. So is each pod of a
    /// group that `has_ended` so.
    pub fn judge(&self, leader: &str, has_ended: bool, pod: Arc<Pod>) -> Arc<Pod> {
        let exit = pod.exit.as_ref().filter(|_| pod.health == Health::Starting || pod.restarts > 0);
        let has_crashed = exit.is_some() && pod.health == Health::Starting;
        if !(has_ended || (has_crashed && self.last_of_loop(leader).is_some())) {
            return pod;
        }
        let message = match exit {
            Some(Exit { container, how, .. }) => {
                format!("keeps crashing: container {container} has ended ({how}), and its group is made anew each time")
            }
            None => "is in a group that keeps crashing, and is made anew each time".to_owned(),
        };
        let reason = Event::RECREATE_GROUP.to_owned();
        let failure = Some(Failure { code: Reason::CrashLoop, reason, message, outlook: Outlook::Poor });
        Arc::new(Pod { health: Health::Failing, failure, ..Pod::clone(&pod) })
    }

    fn last_of_loop(&self, leader: &str) -> Option<Timestamp> {
        let (count, last) = *self.counts.get_or_init(|| self.count()).get(leader)?;
        last.filter(|_| count >= FEWEST_CRASHES)
    }

    /// Since the newest template came, which may have cured what went before.
    fn count(&self) -> HashMap<String, (u64, Option<Timestamp>)> {
        let revisions = self.snapshot.children(self.set, &CONTROLLER_REVISION);
        let newest = revisions.filter_map(|it| it.meta().creation_timestamp.parse::<Timestamp>().ok()).max();
        let mut events = Event::all(self.snapshot, self.set.namespace());
        events.retain(|event| event.reason == Event::RECREATE_GROUP && event.uid == self.set.uid());
        let since = newest.zip(events.last().and_then(|event| event.last?.checked_sub(WITHIN).ok()));
        let mut counts = HashMap::new();
        for event in events.iter().filter(|event| since.is_some_and(|(one, other)| event.first >= Some(one.max(other))))
        {
            let leader = event.message.split_once("leader pod ").and_then(|(_, rest)| rest.split(' ').next());
            let (count, last) = counts.entry(leader.unwrap_or_default().to_owned()).or_insert((0, None));
            (*count, *last) = (*count + event.count, event.last.max(*last));
        }
        counts
    }
}
