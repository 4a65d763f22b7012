//! The waves of a plan: side by side and folded, or pod by pod.

use std::collections::{BTreeMap, HashSet};

use super::grid::{Cell, Column, Grid};
use super::plan::set_title;
use super::text::{Order, Tone, bar, counted, fold_names, short_path, split_name};
use crate::model::{Action, Plan, Step, Wave, name_some};

/// Follows a step whose instance or order the controller may choose otherwise.
pub const UNCERTAIN: &str = "?";
const GENERATED: &str = "(generated)";
/// A plan with no more waves than this shows each of them.
const UNFOLDED: usize = 10;
const MOST_ROWS: usize = 30;
const WIDEST_SIDE_BY_SIDE: usize = 140;

/// Neighbouring waves that differ only in the names of their instances.
struct Run<'a> {
    /// The number of the first wave, from 1.
    first: usize,
    waves: &'a [Wave],
}

/// What steps must share to be told as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    set: &'a str,
    action: Action,
    role: Option<&'a str>,
    switchover: bool,
    certain: bool,
    is_named: bool,
}

impl<'a> Likeness<'a> {
    fn of(step: &'a Step) -> Self {
        let (action, switchover, certain) = (step.action, step.moves_primary(), step.certain);
        let (role, is_named) = (step.role.as_deref(), step.instance.is_some());
        Self { set: &step.set, action, role, switchover, certain, is_named }
    }
}

/// A column for each set where they fit, and otherwise one for all.
pub fn folded(plan: &Plan, width: usize) -> Grid {
    let runs = runs(&plan.waves);
    let busy: HashSet<_> = plan.steps().map(|step| step.set.as_str()).collect();
    let sets: Vec<_> = plan.sets.iter().filter(|set| busy.contains(set.name.as_str())).collect();
    if sets.len() == busy.len() && (2..=6).contains(&sets.len()) {
        let lanes: Vec<_> =
            sets.iter().map(|set| (set_title(set, plan).to_uppercase(), Some(set.name.as_str()))).collect();
        let side_by_side = table(&runs, &lanes, plan);
        if side_by_side.fits(width.min(WIDEST_SIDE_BY_SIDE)) {
            return side_by_side;
        }
    }
    table(&runs, &[("STEPS".to_owned(), None)], plan)
}

fn runs(waves: &[Wave]) -> Vec<Run<'_>> {
    let alike = |one: &Wave, next: &Wave| {
        waves.len() > UNFOLDED && one.steps.iter().map(Likeness::of).eq(next.steps.iter().map(Likeness::of))
    };
    let numbered = waves.chunk_by(alike).scan(1, |next, waves| {
        let first = std::mem::replace(next, *next + waves.len());
        Some(Run { first, waves })
    });
    numbered.collect()
}

/// A lane is a column's title and the set that it shows, or nothing for all.
fn table(runs: &[Run], lanes: &[(String, Option<&str>)], plan: &Plan) -> Grid {
    let mut columns = vec![Column::new("WAVE")];
    columns.extend(lanes.iter().map(|(title, _)| Column::new(title).wrapping()));
    columns.extend([Column::new("READY"), Column::new("ESTIMATE").numeric().optional()]);
    let (start, rest) = runs.split_at(if runs.len() > MOST_ROWS { MOST_ROWS / 2 } else { runs.len() });
    let (hidden, end) = rest.split_at(rest.len().saturating_sub(MOST_ROWS / 3));
    let bar_cells =
        runs.iter().flat_map(|run| run.waves).map(|wave| wanted(wave, plan).min(8)).max().unwrap_or_default();
    let mut rows: Vec<_> = start.iter().flat_map(|run| run.rows(lanes, plan, bar_cells)).collect();
    if !hidden.is_empty() {
        let count: usize = hidden.iter().map(|run| run.waves.len()).sum();
        rows.push(vec![Cell::default(), Cell::more(count)]);
    }
    rows.extend(end.iter().flat_map(|run| run.rows(lanes, plan, bar_cells)));
    Grid::new(columns, rows)
}

impl Run<'_> {
    fn rows(&self, lanes: &[(String, Option<&str>)], plan: &Plan, bar_cells: usize) -> Vec<Vec<Cell>> {
        let lanes: Vec<_> = lanes.iter().map(|(_, set)| self.cells(*set)).collect();
        let number = match self.waves.len() {
            1 => self.first.to_string(),
            count => format!("{}-{}", self.first, self.first + count - 1),
        };
        let lowest = self
            .waves
            .iter()
            .min_by_key(|wave| wave.ready)
            .map(|wave| readiness(wave, plan, bar_cells))
            .unwrap_or_default();
        let seconds = self.waves.iter().try_fold(0, |sum: u64, wave| Some(sum.saturating_add(wave.seconds()?)));
        let estimate = Cell::from(seconds.map(super::time::about).unwrap_or_default());
        let row = |line: usize| {
            let on_first_line = |cell: Cell| if line == 0 { cell } else { Cell::default() };
            let steps = lanes.iter().map(|cells| cells.get(line).cloned().unwrap_or_default());
            [on_first_line((&number).into())]
                .into_iter()
                .chain(steps)
                .chain([lowest.clone(), estimate.clone()].map(on_first_line))
                .collect()
        };
        (0..lanes.iter().map(Vec::len).fold(1, usize::max)).map(row).collect()
    }

    /// The instances' names, by what their steps share.
    fn groups(&self, set: Option<&str>, by_set: bool) -> BTreeMap<Likeness<'_>, Vec<&str>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let steps = self.waves.iter().flat_map(|wave| &wave.steps);
        for step in steps.filter(|step| set.is_none_or(|set| step.set == set)) {
            let kind = Likeness { set: if by_set { &step.set } else { "" }, ..Likeness::of(step) };
            groups.entry(kind).or_default().push(step.instance.as_deref().unwrap_or_default());
        }
        groups
    }

    /// One cell for each group of alike steps. Where those are many, sets share their cells.
    fn cells(&self, set: Option<&str>) -> Vec<Cell> {
        const MOST_GROUPS: usize = 8;
        let mut groups = self.groups(set, true);
        if groups.len() > MOST_GROUPS {
            groups = self.groups(set, false);
        }
        let mut cells: Vec<_> = groups.iter().take(MOST_GROUPS).map(|(kind, names)| self.cell(kind, names)).collect();
        let hidden: usize = groups.values().skip(MOST_GROUPS).map(Vec::len).sum();
        cells.extend((hidden > 0).then(|| Cell::more(hidden)));
        cells
    }

    fn cell(&self, kind: &Likeness, names: &[&str]) -> Cell {
        let is_folded = self.waves.len() > 1;
        let ends = names.first().zip(names.last());
        let falls = is_folded && ends.is_some_and(|(first, last)| split_name(first) > split_name(last));
        let instances = match kind.is_named {
            true => fold_names(names.iter().copied(), if falls { Order::Falling } else { Order::Rising }),
            false if kind.set.is_empty() => counted(names.len(), "instance"),
            false => format!("{} in {}", names.len(), kind.set),
        };
        let pace = is_folded.then(|| format!("{} per wave", names.len() / self.waves.len()));
        let notes: Vec<_> =
            [kind.role, kind.switchover.then_some("switchover"), pace.as_deref()].into_iter().flatten().collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        Cell::new(format!("{} {instances}{notes}{}", kind.action.name(), doubt(kind.certain)), Tone::of(kind.action))
    }
}

fn doubt(certain: bool) -> String {
    if certain { String::new() } else { format!(" {UNCERTAIN}") }
}

/// Instances that are surplus for a while are not among those that ought to be ready.
fn wanted(wave: &Wave, plan: &Plan) -> usize {
    wave.total.min(plan.impact.instances.max(plan.impact.instances_after)).max(wave.ready)
}

fn readiness(wave: &Wave, plan: &Plan, bar_cells: usize) -> Cell {
    let wanted = wanted(wave, plan);
    let text = format!("{} {}/{wanted}", bar(wave.ready, wanted, bar_cells), wave.ready);
    Cell::new(text.trim_start(), if wave.ready == 0 { Tone::Caution } else { Tone::Plain })
}

pub fn every_pod(plan: &Plan) -> Grid {
    let columns = [
        Column::new("WAVE"),
        Column::new("INSTANCE"),
        Column::new("ROLE"),
        Column::new("POD"),
        Column::new("ACTION"),
        Column::new("READY"),
        Column::new("CAUSE").wrapping(),
    ];
    let steps =
        (1..).zip(&plan.waves).flat_map(|(number, wave)| wave.steps.iter().map(move |step| (number, wave, step)));
    Grid::new(columns, steps.flat_map(|(number, wave, step)| pod_rows(number, wave, step, plan)))
}

fn pod_rows(number: usize, wave: &Wave, step: &Step, plan: &Plan) -> Vec<Vec<Cell>> {
    let role: Vec<_> = step.role.as_deref().into_iter().chain(step.moves_primary().then_some("switchover")).collect();
    let causes = name_some(step.causes.iter().map(|cause| short_path(&cause.path)));
    let row = |pod: &str, action: Action| {
        vec![
            number.to_string().into(),
            step.instance.as_deref().unwrap_or(GENERATED).into(),
            role.join(", ").into(),
            pod.into(),
            Cell::new(action.name().to_owned() + &doubt(step.certain), Tone::of(action)),
            format!("{}/{}", wave.ready, wanted(wave, plan)).into(),
            (&causes).into(),
        ]
    };
    if step.pods.is_empty() {
        return vec![row("-", step.action)];
    }
    step.pods.iter().map(|pod| row(pod.name.as_deref().unwrap_or(GENERATED), pod.action)).collect()
}
