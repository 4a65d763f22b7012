//! The gate `--min-ready`.

use std::fmt;
use std::str::FromStr;

use crate::model::{Gate, IntOrString, Outcome, Plan, Problem, Result, Rounding, SetPlan, name_some};

/// The fewest ready instances that a set may have during a rollout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MinReady {
    /// A role, component or set. Nothing for each set that has no floor of its own.
    role: Option<String>,
    floor: IntOrString,
    /// Whether a set that is below it already may stay there.
    is_for_repair: bool,
}

impl FromStr for MinReady {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (role, floor) = text.split_once('=').map_or((None, text), |(role, floor)| (Some(role), floor));
        let floor = match floor.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|it| *it <= 100).map(IntOrString::Percent),
            None => floor.parse().ok().map(IntOrString::Count),
        };
        let floor = floor.filter(|_| role != Some("")).ok_or("write N, N% up to 100%, or ROLE= before either")?;
        Ok(Self { role: role.map(str::to_owned), floor, is_for_repair: false })
    }
}

impl fmt::Display for MinReady {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let role = self.role.as_ref().map(|role| format!("{role}=")).unwrap_or_default();
        match self.floor {
            IntOrString::Count(count) => write!(out, "--min-ready {role}{count}"),
            IntOrString::Percent(percent) => write!(out, "--min-ready {role}{percent}%"),
        }
    }
}

impl MinReady {
    #[must_use]
    pub fn for_repair(&self) -> Self {
        Self { is_for_repair: true, ..self.clone() }
    }

    fn names(&self, set: &SetPlan) -> bool {
        self.role.as_ref().is_some_and(|role| *role == set.name || set.role.as_ref() == Some(role))
    }

    fn shortfall(&self, set: &SetPlan) -> Option<String> {
        let (impact, title) = (&set.impact, set.role.as_ref().unwrap_or(&set.name));
        if set.outcome == Outcome::Unknown {
            return Some(format!("how many instances of {title} stay ready is not known"));
        }
        let floor = self.floor.of(impact.instances, Rounding::Up);
        let floor = if self.is_for_repair { floor.min(impact.ready) } else { floor };
        // A new set has nothing to keep up.
        (impact.instances > 0 && impact.lowest_ready < floor).then(|| {
            format!("{title} has only {} of {} instances ready at its lowest", impact.lowest_ready, impact.instances)
        })
    }
}

/// The floors that the plans go below. A misspelt role must not pass for a gate that holds.
pub fn gates(plans: &[Plan], floors: &[MinReady]) -> Result<Vec<Gate>> {
    let sets = || plans.iter().flat_map(|plan| &plan.sets);
    let is_idle = |it: &&MinReady| it.role.is_some() && !it.is_for_repair && !sets().any(|set| it.names(set));
    if let Some(idle) = floors.iter().find(is_idle) {
        let known = name_some(sets().map(|set| set.role.as_ref().unwrap_or(&set.name)));
        return Err(Problem::usage(format!("{idle} names no role, component or set of this plan"))
            .with_hint(format!("it has: {known}")));
    }
    let mut gates = Vec::new();
    for (plan, set) in plans.iter().flat_map(|plan| plan.sets.iter().map(move |set| (plan, set))) {
        let has_own = floors.iter().any(|it| it.names(set));
        let is_touched = set.outcome != Outcome::Unchanged || sets().nth(1).is_none();
        let applies = |it: &&MinReady| if has_own { it.names(set) } else { it.role.is_none() && is_touched };
        gates.extend(floors.iter().filter(applies).find_map(|floor| {
            let message = format!("{} trips {floor}: {}", plan.target, floor.shortfall(set)?);
            let hint = "take fewer down at once or add a surge, mend the unready ones first, or lower the floor";
            let (gate, target) = ("min-ready".to_owned(), plan.target.clone());
            Some(Gate { gate, target, message, hint: Some(hint.to_owned()), flag: None })
        }));
    }
    Ok(gates)
}
