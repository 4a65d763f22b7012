//! The planner's tables, for `explain`.

use super::{Dialect, TEMPLATE};
use crate::model::{Action, Explanation, FieldRule, Overrides};

pub fn explain(dialect: &dyn Dialect, overrides: &Overrides) -> Explanation {
    let rule = |field: &str, action: Action, when: &str| FieldRule {
        field: field.to_owned(),
        effect: action.name(),
        when: Some(when.to_owned()),
    };
    let policies = "podUpdatePolicy is InPlaceIfPossible or InPlaceOnly";
    let mut explanation = Explanation {
        kind: dialect.layout().kind.name.to_owned(),
        controller: dialect.controller(overrides),
        rules: dialect.in_place_fields().iter().map(|field| rule(field.path, field.action, policies)).collect(),
        notes: vec![
            "Pods update from the highest ordinal down to the partition, and keep their volumes.".into(),
            "Under OrderedReady one unready pod stops all scaling and updating, even a revert.".into(),
            "A scale-in deletes volumes only with persistentVolumeClaimRetentionPolicy.whenScaled: Delete.".into(),
        ],
    };
    dialect.explain(&mut explanation);
    explanation.rules.push(rule(TEMPLATE, Action::Recreate, "any other field of the template"));
    explanation
}
