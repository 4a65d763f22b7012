//! The table of instances, with alike ones folded into a row.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::grid::{Cell, Column, Grid};
use super::names::{self, Order};
use super::text::Tone;
use crate::model::{Health, InstanceView, Notice, SetView, Status};

/// What instances must share to be told as one. It sorts those that need attention first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    health: Reverse<Health>,
    updated: bool,
    set: usize,
    revision: &'a str,
    role: Option<&'a str>,
    state: String,
    /// Keeps rows apart where nothing is to be folded.
    name: Option<names::Split<'a>>,
}

/// With no limit on rows, every instance has its own.
pub fn table(status: &Status, most_rows: Option<usize>) -> Grid {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (position, set) in status.sets.iter().enumerate() {
        let waiting = waiting(set, status);
        for instance in &set.instances {
            let likeness = Likeness {
                health: Reverse(instance.health),
                updated: instance.updated,
                set: position,
                revision: &instance.revision,
                role: instance.role.as_deref(),
                state: state(instance, waiting),
                name: most_rows.is_none().then(|| names::split(&instance.name)),
            };
            groups.entry(likeness).or_default().push(instance);
        }
    }
    let shown = most_rows.filter(|most| groups.len() > *most).map_or(groups.len(), |most| most.saturating_sub(1));
    let mut rows: Vec<_> = groups.iter().take(shown).map(|(likeness, members)| row(likeness, members)).collect();
    let hidden: usize = groups.values().skip(shown).map(Vec::len).sum();
    rows.extend((hidden > 0).then(|| vec![Cell::more(hidden)]));
    let columns = [
        Column::new("INSTANCE").wrapping(),
        Column::new("ROLE"),
        Column::new("REVISION").optional(),
        Column::new("PODS").optional(),
        Column::new("STATE").wrapping(),
    ];
    Grid::new(columns, rows)
}

fn row(likeness: &Likeness, members: &[&InstanceView]) -> Vec<Cell> {
    let ready: usize = members.iter().map(|instance| ready_pods(instance)).sum();
    let expected: usize = members.iter().map(|instance| instance.expected_pods).sum();
    let Reverse(health) = likeness.health;
    vec![
        names::fold(members.iter().map(|instance| instance.name.as_str()), Order::Rising).into(),
        likeness.role.unwrap_or_default().into(),
        revision(likeness.updated, likeness.revision),
        format!("{ready}/{expected}").into(),
        Cell::new(
            &likeness.state,
            if health == Health::Ready && !likeness.updated { Tone::Plain } else { tone(health) },
        ),
    ]
}

/// A plain manifest stands for ready instances whose pods are not in the snapshot.
pub fn ready_pods(instance: &InstanceView) -> usize {
    match instance.health {
        Health::Ready if instance.pods.is_empty() => instance.expected_pods,
        _ => instance.pods.iter().filter(|pod| pod.health == Health::Ready).count(),
    }
}

pub fn revision(updated: bool, hash: &str) -> Cell {
    let (age, tone) = if updated { ("new", Tone::Plain) } else { ("old", Tone::Faint) };
    Cell::new(format!("{age} {hash}").trim_end(), tone)
}

/// A pod's trouble comes first, then what the instance waits for, then what its set waits for.
fn state(instance: &InstanceView, set_waiting: Option<&Notice>) -> String {
    if let Some(trouble) = instance.pods.iter().find_map(|pod| pod.trouble.as_ref()) {
        return trouble.reason.clone();
    }
    let is_queued = instance.health == Health::Ready && (!instance.updated || instance.pending.is_some());
    match (instance.waiting.as_ref().or(set_waiting.filter(|_| is_queued)), instance.pending) {
        (Some(notice), _) => format!("waiting: {}", crate::model::redact::text(&notice.message)),
        (None, Some(action)) if is_queued => format!("ready, {} pending", action.name()),
        (None, _) => health_word(instance.health).to_owned(),
    }
}

pub fn health_word(health: Health) -> &'static str {
    match health {
        Health::Ready => "ready",
        Health::Starting => "starting",
        Health::Terminating => "terminating",
        Health::Unready => "not ready",
        Health::Failing => "failing",
    }
}

pub fn tone(health: Health) -> Tone {
    match health {
        Health::Ready => Tone::Good,
        Health::Starting | Health::Terminating => Tone::Busy,
        Health::Unready => Tone::Caution,
        Health::Failing => Tone::Bad,
    }
}

pub fn waiting<'a>(set: &SetView, status: &'a Status) -> Option<&'a Notice> {
    status.waiting.iter().find(|(name, _)| *name == set.set.name).map(|(_, notice)| notice)
}

/// The set's role, unless another set has the same, as shards do.
pub fn set_title<'a>(set: &'a SetView, status: &Status) -> &'a str {
    let is_shared = status.sets.iter().any(|other| other.role == set.role && other.set.name != set.set.name);
    if is_shared { &set.set.name } else { set.title() }
}
