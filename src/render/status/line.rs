//! One target's status on one line, for logs and for programs.

use serde::Serialize;

use super::picture::{counts, state_word, wave};
use crate::model::{Health, InstanceView, Log, Notice, ObjectRef, Progress, SetView, State, Status, name_some, redact};
use crate::render::document::VERSION;
use crate::render::instances::{set_title, waiting};
use crate::render::text::{cut, harmless};

/// Keeps a line short however large the set.
const MOST_LISTED: usize = 20;

#[derive(Serialize)]
pub struct Line<'a> {
    version: u32,
    target: &'a ObjectRef,
    state: State,
    reason: Option<&'a Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<&'a Log>,
    sets: Vec<SetLine<'a>>,
    progress: Option<&'a Progress>,
    warnings: &'a [Notice],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SetLine<'a> {
    name: &'a str,
    role: Option<&'a str>,
    controller: &'a str,
    desired: usize,
    instances: usize,
    ready: usize,
    updated: usize,
    paused: bool,
    waiting: Option<&'a Notice>,
    /// The instances that are not ready or not updated, the worst first.
    unfinished: Vec<&'a InstanceView>,
    unfinished_omitted: usize,
    unowned: Vec<&'a ObjectRef>,
}

impl<'a> Line<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self {
            version: VERSION,
            target: &status.target,
            state: status.state,
            reason: status.reason.as_ref(),
            log: status.log.as_ref().filter(|log| !log.lines.is_empty()),
            sets: status.sets.iter().map(|set| SetLine::of(set, status)).collect(),
            progress: status.progress.as_ref(),
            warnings: &status.warnings,
        }
    }
}

impl<'a> SetLine<'a> {
    fn of(set: &'a SetView, status: &'a Status) -> Self {
        let mut unfinished: Vec<_> =
            set.instances.iter().filter(|instance| !instance.updated || instance.health != Health::Ready).collect();
        unfinished.sort_by_key(|instance| std::cmp::Reverse(instance.health));
        let unfinished_omitted = unfinished.len().saturating_sub(MOST_LISTED);
        unfinished.truncate(MOST_LISTED);
        Self {
            name: &set.set.name,
            role: set.role.as_deref(),
            controller: &set.controller,
            desired: set.desired,
            instances: set.instances.len(),
            ready: set.ready(),
            updated: set.updated(),
            paused: set.paused,
            waiting: waiting(set, status),
            unfinished,
            unfinished_omitted,
            unowned: set.unowned.iter().take(MOST_LISTED).collect(),
        }
    }
}

/// `statefulset/web is progressing, wave 1 of 3: 1/3 updated, 2/3 ready; ...`
pub fn plain(status: &Status) -> String {
    let titled_counts = |set: &SetView| {
        let title = if status.sets.len() > 1 { format!("{} ", set_title(set, status)) } else { String::new() };
        title + &counts(set)
    };
    let is_settled = |set: &&SetView| [set.updated(), set.ready(), set.instances.len()] == [set.desired; 3];
    let sets = status.sets.iter().filter(|set| status.sets.len() == 1 || !is_settled(set));
    let mut parts: Vec<_> = sets.take(MOST_LISTED).map(titled_counts).collect();
    let reason = status.reason.as_ref().map_or("", |reason| &reason.message);
    let pods = status.sets.iter().flat_map(|set| &set.instances).flat_map(|instance| &instance.pods);
    let troubles = pods.filter_map(|pod| Some(format!("{} {}", pod.name, pod.trouble.as_ref()?.reason)));
    parts.extend([cut(&redact::text(reason), 500), name_some(troubles)].into_iter().filter(|part| !part.is_empty()));
    let wave = wave(status).map(|wave| format!(", {wave}")).unwrap_or_default();
    let details = if parts.is_empty() { String::new() } else { format!(": {}", parts.join("; ")) };
    harmless(&format!("{} is {}{wave}{details}", status.target, state_word(status.state).0)).into_owned()
}
