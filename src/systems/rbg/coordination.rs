//! Rules that tie roles together, by rewriting their sets' counts, partitions and budgets.

use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, Operator, POLICY};
use super::set_spec::Pattern;
use crate::model::{IntOrString, Notice, Object, Reason, Result, Rounding, Snapshot};
use crate::sim::{Counts, Steering};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rule {
    pub name: String,
    roles: Vec<String>,
    strategy: RuleStrategy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuleStrategy {
    rolling_update: Option<Rolling>,
    scaling: Option<Scaling>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rolling {
    max_skew: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
    partition: Option<IntOrString>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scaling {
    max_skew: Value,
    progression: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    spec: Lists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lists {
    coordination: Vec<Rule>,
    policies: Vec<Rule>,
}

/// One role, as its group sees it.
pub struct Progress<'a> {
    pub role: &'a str,
    /// What the role itself asks for.
    pub own: Steering,
    pub counts: Counts,
}

/// The object that holds a group's rules.
pub fn holder<'a>(group: &'a Object, snapshot: &'a Snapshot) -> Option<&'a Object> {
    if Api::of(group).is_v1alpha1() { Some(group) } else { snapshot.get(&POLICY, group.namespace(), group.name()) }
}

pub fn rules(group: &Object, snapshot: &Snapshot) -> Result<Vec<Rule>> {
    let Some(holder) = holder(group, snapshot) else { return Ok(Vec::new()) };
    let Lists { mut coordination, policies } = holder.parse::<Document>()?.spec;
    coordination.extend(policies);
    Ok(coordination)
}

impl Rule {
    pub fn rolls(&self, role: &str) -> bool {
        self.rolling(role).is_some()
    }

    pub fn skews(&self, role: &str) -> bool {
        self.rolling(role).is_some_and(|rolling| rolling.max_skew.is_some())
    }

    pub fn scales(&self, role: &str) -> bool {
        self.strategy.scaling.is_some() && self.covers(role)
    }

    /// Whether its steps wait for the scheduler. Nothing wakes the group then, so they may also wait for readiness.
    pub fn awaits_scheduling(&self, role: &str) -> bool {
        self.covers(role) && self.strategy.scaling.as_ref().is_some_and(|each| each.progression == "OrderScheduled")
    }

    /// The partition that it gives `role` in place of its own.
    pub fn partition(&self, role: &str, replicas: usize) -> Option<usize> {
        Some(Pattern::Stateless.partition(Some(self.rolling(role)?.partition?), replicas))
    }

    /// Why it stops the whole group.
    pub fn invalidity(&self) -> Option<Notice> {
        let skew = &self.strategy.scaling.as_ref().filter(|scaling| scaling.skew().is_none())?.max_skew;
        let message = format!("rule {} has the scaling.maxSkew {skew}, which stops the whole group", self.name);
        Some(Notice::new(Reason::InvalidRule, message).with_hint("write a percentage from 0% to 100%"))
    }

    fn covers(&self, role: &str) -> bool {
        self.roles.iter().any(|name| name == role)
    }

    /// A rule for rollouts takes two roles.
    fn rolling(&self, role: &str) -> Option<&Rolling> {
        self.strategy.rolling_update.as_ref().filter(|_| self.roles.len() > 1 && self.covers(role))
    }

    fn steer_rolling(&self, operator: &Operator, roles: &[Progress], orders: &mut [Option<Steering>]) {
        let Some(rolling) = &self.strategy.rolling_update else { return };
        let takes_part = |(_, each): &(usize, &Progress)| self.rolls(each.role) && each.own.replicas > 0;
        let roles: Vec<_> = roles.iter().enumerate().filter(takes_part).collect();
        let pace = rolling.max_skew.and_then(|skew| pace(operator, skew, &roles));
        for (index, role) in roles {
            let replicas = role.own.replicas;
            let mut partition = self.partition(role.role, replicas).map(IntOrString::Count).or(role.own.partition);
            if let Some((slowest, target)) = pace {
                let started = if index == slowest { target } else { role.counts.updated };
                let floor = partition.map_or(0, |amount| amount.of(replicas, Rounding::Up));
                partition = Some(IntOrString::Count(floor.max(replicas.saturating_sub(started))));
            }
            let max_unavailable = rolling.max_unavailable.or(role.own.max_unavailable);
            let order = Steering { replicas, partition, max_unavailable, cause: None };
            orders[index] = Some(orders[index].map_or(order, |other| stricter(order, other)));
        }
    }

    fn steer_scaling(&self, roles: &[Progress], counts: &mut [Option<usize>]) {
        let Some(scaling) = &self.strategy.scaling else { return };
        let (places, roles): (Vec<_>, Vec<_>) =
            roles.iter().enumerate().filter(|(_, each)| self.covers(each.role)).unzip();
        for (place, count) in places.into_iter().zip(scaling.counts(&roles)) {
            counts[place] = Some(counts[place].map_or(count, |other| other.min(count)));
        }
    }
}

/// Overlapping rules are compared as if each role had 100 replicas.
fn stricter(a: Steering, b: Steering) -> Steering {
    let size = |amount: &Option<IntOrString>| amount.map_or(0, |amount| amount.of(100, Rounding::Up));
    Steering {
        partition: std::cmp::max_by_key(a.partition, b.partition, size),
        max_unavailable: std::cmp::min_by_key(a.max_unavailable, b.max_unavailable, size),
        ..a
    }
}

/// The slowest role, and how many of its instances may have started. The others stay where they are.
fn pace(operator: &Operator, skew: IntOrString, roles: &[(usize, &Progress)]) -> Option<(usize, usize)> {
    let by_progress = |(_, a): &&(usize, &Progress), (_, b): &&(usize, &Progress)| {
        let by_share = (a.counts.updated * b.own.replicas).cmp(&(b.counts.updated * a.own.replicas));
        by_share.then(b.own.replicas.cmp(&a.own.replicas))
    };
    let (&(index, slowest), &(_, fastest)) = (roles.iter().min_by(by_progress)?, roles.iter().max_by(by_progress)?);
    let percent = if let IntOrString::Percent(percent) = skew { percent.min(100) } else { 0 };
    let (updated, replicas) = (slowest.counts.updated, slowest.own.replicas);
    // The fastest role's share, less and plus the skew, in instances of the slowest, to the nearest.
    let (share, margin) = (100 * fastest.counts.updated, percent * fastest.own.replicas);
    let whole = 100 * fastest.own.replicas;
    let [low, high] =
        [share.saturating_sub(margin), share + margin].map(|part| (2 * part * replicas + whole) / (2 * whole));
    let stride = IntOrString::Percent(percent).of(replicas, Rounding::Up) / 2;
    let must_step = fastest.counts.ready == fastest.own.replicas || (operator.skew_always_steps && updated < replicas);
    let step = (low + high).div_ceil(2).saturating_sub(updated).max(stride).max(usize::from(must_step));
    (roles.len() > 1).then_some((index, (updated + step).min(high + 1)))
}

impl Scaling {
    /// As a fraction.
    fn skew(&self) -> Option<f64> {
        let text = if self.max_skew.is_null() { "100%" } else { self.max_skew.as_str()? };
        let percent: f64 = text.trim().strip_suffix('%')?.parse().ok()?;
        (0.0..=100.0).contains(&percent).then_some(percent / 100.0)
    }

    fn waits_for(&self, role: &Progress) -> bool {
        let present = role.counts.reported;
        let arrived = match self.progression.as_str() {
            "OrderReady" => role.counts.ready,
            // The controller counts scheduled pods, not instances.
            "OrderScheduled" => role.counts.pods,
            _ => present,
        };
        present < role.own.replicas && arrived < present
    }

    /// The count that each of `roles` may have now. The controller reckons in floating point.
    fn counts(&self, roles: &[&Progress]) -> Vec<usize> {
        if roles.iter().any(|role| self.waits_for(role)) {
            return roles.iter().map(|role| role.counts.reported).collect();
        }
        let share = |role: &Progress| role.counts.reported as f64 / role.own.replicas as f64;
        let growing = roles.iter().filter(|role| role.counts.reported < role.own.replicas);
        let limit = growing.map(|role| share(role)).fold(1.0, f64::min) + self.skew().unwrap_or(1.0);
        let next = |role: &&Progress| {
            let (present, wanted) = (role.counts.reported, role.own.replicas);
            if present < wanted && share(role) >= limit {
                return present;
            }
            ((limit * wanted as f64).ceil() as usize).max(present + 1).min(wanted)
        };
        roles.iter().map(next).collect()
    }
}

/// What the group writes to each role's set now.
pub fn steer(rules: &[Rule], operator: &Operator, roles: &[Progress]) -> Vec<Steering> {
    let (mut orders, mut counts) = (vec![None; roles.len()], vec![None; roles.len()]);
    for rule in rules {
        rule.steer_rolling(operator, roles, &mut orders);
        rule.steer_scaling(roles, &mut counts);
    }
    let order = |(place, role): (usize, &Progress)| Steering {
        replicas: counts[place].unwrap_or(role.own.replicas),
        ..orders[place].unwrap_or(role.own)
    };
    roles.iter().enumerate().map(order).collect()
}
