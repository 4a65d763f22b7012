//! How RBG's releases differ, and which one runs.

use serde_json::Value;

use super::api::{Api, V1ALPHA1, V1ALPHA2};
use crate::model::{Notice, Object, Overrides, Read, Reason};
use crate::sim::Context;

#[derive(Debug)]
pub struct Release {
    pub name: &'static str,
    pub api: &'static Api,
    /// A stateful set surges, and its budget defaults to 10% and is rounded like a stateless set's.
    pub stateful_surge: bool,
    /// `podManagementPolicy` makes a stateful set parallel; otherwise the update type `Recreate` does.
    pub management_policy: bool,
    /// An ordered scale-in ends at the first ready instance; otherwise at an unready one.
    pub scale_in_stops_at_ready: bool,
    /// A stateful set advances `currentRevision`, and updates only while that differs from `updateRevision`.
    pub tracks_rollout: bool,
    /// An unready instance is updated outside the budget only after 10 s.
    pub unreadiness_timer: bool,
    /// A stateful set obeys the update type that asks for new instances.
    pub stateful_recreate: bool,
    /// A stateless set updates in place unless told to recreate; otherwise only under `InPlaceIfPossible`.
    pub stateless_in_place: bool,
    /// Owned instances that do not fit the set's pattern are deleted; otherwise they stay, uncounted.
    pub deletes_misfits: bool,
    /// A pod whose labels were wiped is replaced; otherwise its instance is stuck.
    pub replaces_unlabelled: bool,
    /// A scaling adapter's count wins over a changed role's.
    pub adapter_overrides: bool,
    /// Under `maxSkew` the slowest role may always move by one.
    pub skew_always_steps: bool,
    /// A group writes `restartPolicyConfig`, and can give workers a service name.
    pub restart_config: bool,
    /// A group refuses a role whose maxUnavailable, rounded down, and maxSurge are 0; otherwise it rounds up.
    pub rounds_budget_down: bool,
    /// An instance is recreated for a container that has restarted, if its restart policy says so.
    pub obeys_restart_policy: bool,
    /// A scaling adapter writes its count back over a changed role's.
    pub adapter_reverts: bool,
    /// Its chart installs a validating webhook for groups.
    pub has_webhook: bool,
}

static V0_6: Release = Release {
    name: "rbg@0.6",
    api: &V1ALPHA1,
    stateful_surge: false,
    management_policy: false,
    scale_in_stops_at_ready: true,
    tracks_rollout: false,
    unreadiness_timer: false,
    stateful_recreate: false,
    stateless_in_place: false,
    deletes_misfits: false,
    replaces_unlabelled: false,
    adapter_overrides: false,
    skew_always_steps: false,
    restart_config: false,
    rounds_budget_down: false,
    obeys_restart_policy: false,
    adapter_reverts: false,
    has_webhook: false,
};

static V0_7: Release = Release {
    name: "rbg@0.7",
    api: &V1ALPHA2,
    stateful_surge: true,
    management_policy: true,
    scale_in_stops_at_ready: false,
    tracks_rollout: true,
    unreadiness_timer: true,
    deletes_misfits: true,
    replaces_unlabelled: true,
    rounds_budget_down: true,
    obeys_restart_policy: true,
    adapter_reverts: true,
    ..V0_6
};

static V0_8: Release = Release {
    name: "rbg@0.8",
    stateful_recreate: true,
    stateless_in_place: true,
    adapter_overrides: true,
    skew_always_steps: true,
    restart_config: true,
    rounds_budget_down: false,
    adapter_reverts: false,
    has_webhook: true,
    ..V0_7
};

/// A release, and what taking it rests on.
pub struct Detected {
    pub release: &'static Release,
    pub assumptions: Vec<Notice>,
}

impl Release {
    /// The release that `--controller` names, if it serves `api`; else the newest that does.
    pub fn presumed(api: &Api, overrides: &Overrides) -> &'static Self {
        match Self::named(overrides) {
            _ if api.is_v1alpha1() => &V0_6,
            Some(named) if !named.api.is_v1alpha1() => named,
            _ => &V0_8,
        }
    }

    pub fn named_or_newest(overrides: &Overrides) -> &'static Self {
        Self::named(overrides).unwrap_or(&V0_8)
    }

    /// `sets` are those of the target that exist.
    pub fn detect(api: &Api, sets: &[&Object], cx: Context) -> Detected {
        let by_schema = || {
            let fields = &cx.snapshot.schema(&api.instance)?["properties"]["spec"]["properties"];
            Some(if fields["restartPolicyConfig"].is_null() { &V0_7 } else { &V0_8 })
        };
        let known = Self::told(api, sets, cx.overrides).or_else(by_schema);
        let release = known.unwrap_or(&V0_8);
        let assumed = known.is_none().then(|| {
            Notice::new(Reason::VersionAssumed, "nothing that was read tells RBG 0.7 from 0.8, so 0.8 is assumed")
                .with_hint("for the older release, pass --controller rbg@0.7")
        });
        Detected { release, assumptions: assumed.into_iter().collect() }
    }

    /// The schema, if only that can tell.
    pub fn read(api: &Api, sets: &[&Object], overrides: &Overrides) -> Option<Read> {
        Self::told(api, sets, overrides).is_none().then(|| Read::schema(api.instance))
    }

    /// Says so if `--controller` names a release that does not run `object` as it is written.
    pub fn mismatch(object: &Object, overrides: &Overrides) -> Option<Notice> {
        let named = Self::named(overrides).filter(|named| named.api.version != Api::of(object).version)?;
        let message = format!("{object} is {}, and {} runs {}", object.version(), named.name, named.api.version);
        Some(Notice::new(Reason::VersionMismatch, message).with_hint("correct --controller, or convert the manifest"))
    }

    fn named(overrides: &Overrides) -> Option<&'static Self> {
        Some(match overrides.version("rbg")? {
            (0, ..=6, _) => &V0_6,
            (0, 7, _) => &V0_7,
            _ => &V0_8,
        })
    }

    fn told(api: &Api, sets: &[&Object], overrides: &Overrides) -> Option<&'static Self> {
        if api.is_v1alpha1() || Self::named(overrides).is_some() {
            return Some(Self::presumed(api, overrides));
        }
        let has = |set: &Object, key: &str| set.value()["spec"][api.template][key] != Value::Null;
        if sets.iter().any(|set| has(set, "restartPolicyConfig")) {
            return Some(&V0_8);
        }
        // A 0.8 group rewrites this field in all its sets.
        sets.iter().any(|set| set.label(api.group_label).is_some() && has(set, "restartPolicy")).then_some(&V0_7)
    }
}
