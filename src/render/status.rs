//! A rollout as it goes: a live display, log lines or JSON lines, and the final picture.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use jiff::Timestamp;
use live::Live;
use serde::Serialize;
use serde_json::json;

use super::grid::{Cell, Column, Grid, UNMERGED_SETS, merge_alike};
use super::page::{self, Block, Remark};
use super::text::{Order, Split, Tone, bar, cut, fold_names, harmless, located, split_name};
use super::time::{timed, timeline};
use super::{Format, Screen, VERSION, json_line, live, yaml_text};
use crate::model::{
    Action, Deviation, Health, InstanceView, Log, Notice, ObjectRef, Observed, Progress, Reason, SetView, State,
    Status, name_some, redact, span,
};

pub struct Reporter {
    format: Format,
    screen: Screen,
    watching: bool,
    has_updated: bool,
    live: Option<Live>,
    /// What was last written about each target, by its position.
    written: HashMap<usize, Written>,
    warned: Vec<Notice>,
}

#[derive(Default)]
struct Written {
    /// The last entry, without its times.
    text: String,
    /// The line's state, wave and counts, and all that has been said with just those.
    head: String,
    said: HashSet<String>,
    /// Since when one controller has been handing over to the next.
    handing_over: Option<Timestamp>,
}

impl Written {
    /// A line is news unless it is a moment between two controllers, or a crash loop's return to an earlier one.
    fn is_news(&mut self, status: &Status, head: String, text: &str) -> bool {
        use Reason::{Confirming, NotArrived, Pending, StatusStale, Unobserved};
        let code = status.reason.as_ref().map(|reason| reason.code);
        let now = status.timing.as_ref().map(|timing| timing.now);
        let is_handover = matches!(code, Some(Confirming | NotArrived | Pending | StatusStale | Unobserved));
        // Where a controller writes the `Ready` condition beside the kubelet, it flaps while the pod serves on.
        let mut instances = status.sets.iter().flat_map(|set| &set.instances);
        let is_handover = is_handover || (code == Some(Reason::Starting) && instances.all(InstanceView::serves));
        self.handing_over = self.handing_over.or(now).filter(|_| is_handover);
        let is_brief = self.handing_over.zip(now).is_some_and(|(since, now)| now.duration_since(since).as_secs() < 2);
        if is_brief && !self.head.is_empty() {
            return false;
        }
        if self.head != head {
            (self.head, self.said) = (head, HashSet::new());
        }
        self.said.insert(text.to_owned())
    }
}

impl Reporter {
    /// Unless `watching`, only [`Reporter::finish`] writes anything.
    pub fn new(format: Format, screen: Screen, watching: bool) -> Self {
        Self { format, screen, watching, has_updated: false, live: None, written: HashMap::new(), warned: Vec::new() }
    }

    pub fn update(&mut self, out: &mut dyn Write, statuses: &[Status]) -> io::Result<()> {
        if !self.watching || self.format == Format::Markdown {
            return Ok(());
        }
        self.has_updated = true;
        match self.format {
            Format::Table | Format::Wide if self.screen.is_terminal => {
                out.flush()?;
                self.live.get_or_insert_with(Live::new).show(statuses, self.screen);
                Ok(())
            }
            _ => self.write_changes(out, statuses),
        }
    }

    /// Another rollout follows.
    pub fn restart(&mut self) {
        *self = Self::new(self.format, self.screen, self.watching);
    }

    /// Takes the live display away, so that something else can be printed. The next update brings it back.
    pub fn clear(&mut self) {
        self.live = None;
    }

    /// The reason of a stuck target is left to the caller, who reports it as an error.
    pub fn finish(&mut self, out: &mut dyn Write, statuses: &[Status]) -> io::Result<()> {
        self.clear();
        if matches!(self.format, Format::Json | Format::Yaml) {
            return self.write_changes(out, statuses);
        }
        if self.has_updated {
            writeln!(out)?;
        }
        let is_wide = self.format == Format::Wide;
        let blocks = statuses.iter().flat_map(|status| picture(status, is_wide, self.screen.width)).collect();
        page::write(out, blocks, self.format, self.screen)?;
        if statuses.iter().any(|status| status.state == State::Stuck) {
            writeln!(out)?;
        }
        out.flush()
    }

    fn write_changes(&mut self, out: &mut dyn Write, statuses: &[Status]) -> io::Result<()> {
        for (position, status) in statuses.iter().enumerate() {
            if let Some(entry) = self.entry(position, status)? {
                out.write_all(entry.as_bytes())?;
            }
            if matches!(self.format, Format::Table | Format::Wide) {
                self.write_new_warnings(out, status)?;
            }
        }
        out.flush()
    }

    /// Nothing unless more than the time has changed.
    fn entry(&mut self, position: usize, status: &Status) -> io::Result<Option<String>> {
        let written = self.written.entry(position).or_default();
        if !matches!(self.format, Format::Json | Format::Yaml) {
            let (head, text) = plain_line(status);
            let timed = || status.timing.as_ref().map_or(text.clone(), |timing| timed(&text, timing, true));
            return Ok(written.is_news(status, head, &text).then(|| timed() + "\n"));
        }
        let timeless = json_line(&Line { times: None, ..Line::of(status) })?;
        if std::mem::replace(&mut written.text, timeless) == written.text {
            return Ok(None);
        }
        Ok(Some(match self.format {
            Format::Json => json_line(&Line::of(status))? + "\n",
            _ => format!("---\n{}", yaml_text(&Line::of(status))?),
        }))
    }

    fn write_new_warnings(&mut self, out: &mut dyn Write, status: &Status) -> io::Result<()> {
        for warning in status.warnings_beside_reason() {
            if !self.warned.contains(warning) {
                Remark::warning(warning).write(out, Screen::UNLIMITED)?;
                self.warned.push(warning.clone());
            }
        }
        Ok(())
    }
}

const MOST_ROWS: usize = 20;
const LONGEST_LOG_LINE: usize = 180;
const MOST_DEVIATIONS: usize = 10;

fn picture(status: &Status, is_wide: bool, width: usize) -> Vec<Block> {
    let mut remarks = remarks(status, is_wide);
    if let Some(reason) = status.reason.as_ref().filter(|_| status.state != State::Stuck) {
        let (word, tone) = state_word(status.state);
        remarks.push(Remark::of(word, tone, reason));
    }
    let timing = status.timing.as_ref().filter(|timing| timing.elapsed() > 0 || !timing.steps.is_empty());
    let after = timing.map(|timing| format!(", after {}", span(timing.elapsed()))).unwrap_or_default();
    vec![
        Block::Title(headline(status) + &after),
        Block::Table(sets(status, is_wide, width)),
        Block::Table(instance_table(status, (!is_wide).then_some(MOST_ROWS))),
        Block::Table(timing.map(|timing| timeline(timing, is_wide, width)).unwrap_or_default()),
        Block::Remarks(remarks),
        Block::Remarks(status.log.iter().filter(|log| !log.lines.is_empty()).map(log).collect()),
    ]
}

fn log(log: &Log) -> Remark {
    let run = if log.previous { "previous run of " } else { "" };
    let lines: String = log.lines.iter().map(|line| format!("\n| {}", cut(line, LONGEST_LOG_LINE))).collect();
    Remark::new("log", Tone::Plain, format!("{run}container {} of {}{lines}", log.container, log.pod))
}

pub fn headline(status: &Status) -> String {
    let wave = wave(status).map(|wave| format!(", {wave}")).unwrap_or_default();
    let is_stopped = !status.sets.is_empty() && status.sets.iter().all(|set| set.is_stopped);
    let state = if is_stopped && status.state == State::Done { "stopped" } else { state_word(status.state).0 };
    format!("{} is {state}{wave}", located(&status.target))
}

fn wave(status: &Status) -> Option<String> {
    let progress = status.progress.as_ref().filter(|progress| progress.wave > 0 && status.state != State::Done)?;
    Some(format!("wave {} of {}", progress.wave, progress.waves))
}

pub fn state_word(state: State) -> (&'static str, Tone) {
    match state {
        State::Done => ("done", Tone::Good),
        State::Held => ("held", Tone::Caution),
        State::Unknown => ("unknown", Tone::Caution),
        State::Progressing => ("progressing", Tone::Busy),
        State::Stuck => ("stuck", Tone::Bad),
    }
}

/// The instances that are updated and ready, and the number that a full bar stands for.
pub fn finished(set: &SetView) -> (usize, usize) {
    let is_finished =
        |instance: &&InstanceView| instance.updated && instance.pending.is_none() && instance.health == Health::Ready;
    (set.instances.iter().filter(is_finished).count(), set.desired.max(set.instances.len()))
}

pub fn counts(set: &SetView) -> String {
    let paused = if set.paused { ", paused" } else { "" };
    let (desired, surplus) = (set.desired, set.instances.len().saturating_sub(set.desired));
    let surplus = if surplus > 0 { format!(", {surplus} extra") } else { String::new() };
    let [updated, ready] = [set.updated(), set.ready()].map(|count| count.min(desired));
    format!("{updated}/{desired} updated, {ready}/{desired} ready{surplus}{paused}")
}

fn sets(status: &Status, is_wide: bool, width: usize) -> Grid {
    let columns = [Column::new("SET").wrapping(), Column::new("PROGRESS").optional(), Column::new("INSTANCES")];
    let rows: Vec<_> = status.sets.iter().map(|set| set_row(set, status, width)).collect();
    Grid::new(columns, if is_wide || rows.len() <= UNMERGED_SETS { rows } else { merge_alike(&rows) }).without_header()
}

fn set_row(set: &SetView, status: &Status, width: usize) -> Vec<Cell> {
    let (finished, all) = finished(set);
    let tone = if finished == all { Tone::Good } else { Tone::Busy };
    vec![set_title(set, status).into(), Cell::new(bar(finished, all, (width / 4).min(20)), tone), counts(set).into()]
}

/// Deviations from the plan, and warnings.
pub fn remarks(status: &Status, is_wide: bool) -> Vec<Remark> {
    let deviations = status.progress.as_ref().map_or(&[][..], |progress| &progress.deviations);
    let shown = if is_wide { deviations.len() } else { MOST_DEVIATIONS };
    let mut texts: Vec<_> = deviations.iter().take(shown).map(deviation).collect();
    texts.extend((deviations.len() > shown).then(|| format!("{} more instances", deviations.len() - shown)));
    let deviations = texts.iter().map(|text| Remark::new("not as planned", Tone::Caution, text));
    deviations.chain(status.warnings_beside_reason().map(Remark::warning)).collect()
}

fn deviation(deviation: &Deviation) -> String {
    let name = |action: Option<Action>| action.map_or("no change", Action::name);
    format!("{}: planned {}, saw {}", deviation.instance, name(deviation.planned), name(deviation.actual))
}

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
    name: Option<Split<'a>>,
}

/// With no limit on rows, every instance has its own.
pub fn instance_table(status: &Status, most_rows: Option<usize>) -> Grid {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (position, set) in status.sets.iter().enumerate() {
        let (waiting, revision) = (waiting(set, status), revisions(set));
        for instance in &set.instances {
            let likeness = Likeness {
                health: Reverse(instance.health),
                updated: instance.updated,
                set: position,
                revision: revision(instance),
                role: instance.role.as_deref(),
                state: instance_state(instance, waiting),
                name: most_rows.is_none().then(|| split_name(&instance.name)),
            };
            groups.entry(likeness).or_default().push(instance);
        }
    }
    let shown = most_rows.filter(|most| groups.len() > *most).map_or(groups.len(), |most| most.saturating_sub(1));
    let mut rows: Vec<_> =
        groups.iter().take(shown).map(|(likeness, members)| instance_row(likeness, members)).collect();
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

fn instance_row(likeness: &Likeness, members: &[&InstanceView]) -> Vec<Cell> {
    let ready: usize = members.iter().map(|instance| ready_pods(instance)).sum();
    let expected: usize = members.iter().map(|instance| instance.expected_pods).sum();
    let Reverse(health) = likeness.health;
    let tone = if health == Health::Ready && !likeness.updated { Tone::Plain } else { health_tone(health) };
    vec![
        fold_names(members.iter().map(|instance| instance.name.as_str()), Order::Rising).into(),
        likeness.role.unwrap_or_default().into(),
        revision(likeness.updated, likeness.revision),
        format!("{ready}/{expected}").into(),
        Cell::new(&likeness.state, tone),
    ]
}

/// A plain manifest stands for ready instances whose pods are not in the snapshot.
pub fn ready_pods(instance: &InstanceView) -> usize {
    match instance.health {
        Health::Ready if instance.pods.is_empty() => instance.expected_pods,
        _ => instance.pods.iter().filter(|pod| pod.health == Health::Ready).count(),
    }
}

/// Gives each instance's version or hash, unless old and new instances share it, as in an update in place.
pub fn revisions<'a>(set: &'a SetView) -> impl Fn(&'a InstanceView) -> &'a str {
    let name = |instance: &'a InstanceView| instance.version.as_deref().unwrap_or(&instance.revision);
    let seen: HashSet<_> = set.instances.iter().map(|instance| (name(instance), instance.updated)).collect();
    move |instance| Some(name(instance)).filter(|name| !seen.contains(&(name, !instance.updated))).unwrap_or_default()
}

pub fn revision(updated: bool, hash: &str) -> Cell {
    let (age, tone) = if updated { ("new", Tone::Plain) } else { ("old", Tone::Faint) };
    Cell::new(format!("{age} {hash}").trim_end(), tone)
}

/// A pod's failure comes first, then what the instance waits for, then what its set waits for.
fn instance_state(instance: &InstanceView, set_waiting: Option<&Notice>) -> String {
    if let Some(failure) = instance.pods.iter().find_map(|pod| pod.failure.as_ref()) {
        return failure.reason.clone();
    }
    let is_queued = instance.health == Health::Ready && (!instance.updated || instance.pending.is_some());
    match (instance.waiting.as_ref().or(set_waiting.filter(|_| is_queued)), instance.pending) {
        (Some(notice), _) => format!("waiting: {}", redact::text(&notice.message)),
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

pub fn health_tone(health: Health) -> Tone {
    match health {
        Health::Ready => Tone::Good,
        Health::Starting | Health::Terminating => Tone::Busy,
        Health::Unready => Tone::Caution,
        Health::Failing => Tone::Bad,
    }
}

fn waiting<'a>(set: &SetView, status: &'a Status) -> Option<&'a Notice> {
    status.waiting.iter().find(|(name, _)| *name == set.set.name).map(|(_, notice)| notice)
}

/// The set's role, unless another set has the same, as shards do.
pub fn set_title<'a>(set: &'a SetView, status: &Status) -> &'a str {
    let is_shared = status.sets.iter().any(|other| other.role == set.role && other.set.name != set.set.name);
    if is_shared { &set.set.name } else { set.title() }
}

/// Keeps a line short however large the set.
const MOST_LISTED: usize = 20;

/// The last status of a rollout, with what was seen to happen to each instance.
pub fn result(status: &Status) -> serde_json::Value {
    let mut line = json!(Line::of(status));
    let step = |step: &Observed| {
        let (started, finished) = (format!("{:.0}", step.started), step.finished.map(|time| format!("{time:.0}")));
        json!({"instance": step.instance, "action": step.action, "started": started, "finished": finished})
    };
    line["steps"] = status.timing.iter().flat_map(|timing| &timing.steps).map(step).collect();
    line
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    target: &'a ObjectRef,
    state: State,
    reason: Option<&'a Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<&'a Log>,
    sets: Vec<SetLine<'a>>,
    progress: Option<&'a Progress>,
    warnings: &'a [Notice],
    #[serde(flatten)]
    times: Option<Times>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    time: String,
    elapsed_seconds: u64,
    remaining_seconds: Option<u64>,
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
            times: status.timing.as_ref().map(|timing| Times {
                time: format!("{:.0}", timing.now),
                elapsed_seconds: timing.elapsed(),
                remaining_seconds: timing.remaining,
            }),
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

/// `statefulset/web is progressing, wave 1 of 3: 1/3 updated, 2/3 ready; ...`, after its part without the reason.
fn plain_line(status: &Status) -> (String, String) {
    let titled_counts = |set: &SetView| {
        let title = if status.sets.len() > 1 { format!("{} ", set_title(set, status)) } else { String::new() };
        title + &counts(set)
    };
    let is_settled = |set: &&SetView| [set.updated(), set.ready(), set.instances.len()] == [set.desired; 3];
    let sets = status.sets.iter().filter(|set| status.sets.len() == 1 || !is_settled(set));
    let mut parts: Vec<_> = sets.take(MOST_LISTED).map(titled_counts).collect();
    let head = format!("{:?} {:?} {parts:?}", status.state, wave(status));
    let reason = status.reason.as_ref().map_or("", |reason| &reason.message);
    let pods = status.sets.iter().flat_map(|set| &set.instances).flat_map(|instance| &instance.pods);
    let failures = pods.filter_map(|pod| Some(format!("{} {}", pod.name, pod.failure.as_ref()?.reason)));
    parts.extend([cut(&redact::text(reason), 500), name_some(failures)].into_iter().filter(|part| !part.is_empty()));
    let wave = wave(status).map(|wave| format!(", {wave}")).unwrap_or_default();
    let details = if parts.is_empty() { String::new() } else { format!(": {}", parts.join("; ")) };
    (head, harmless(&format!("{} is {}{wave}{details}", status.target, state_word(status.state).0)).into_owned())
}
