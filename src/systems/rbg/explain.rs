//! The planner's rules, told field by field.

use super::effect::{IN_PLACE, SERVICE_NAME};
use super::release::Release;
use crate::model::{Action, Explanation, FieldRule, Kind};

/// What holds for a lone instance, a set and a role alike.
pub fn pods(kind: &Kind, release: &Release) -> Explanation {
    let rule = |field: &str, effect, when: Option<&str>| FieldRule {
        field: field.to_owned(),
        effect,
        when: when.map(str::to_owned),
    };
    let recreate = Action::Recreate.name();
    let mut rules: Vec<_> = IN_PLACE.iter().map(|(field, action)| rule(field, action.name(), None)).collect();
    let wiped = if release.replaces_unlabelled { recreate } else { "blocked" };
    rules.extend([
        rule("metadata.labels", wiped, Some("the update leaves the pod template without labels")),
        rule("readyPolicy, readinessGates, restart policy", "ignored", Some("a revision rolls, and touches no pod")),
        rule("components[*].name, components[*].size", recreate, Some("a set replaces the whole instance")),
        rule(&format!("components[*].{SERVICE_NAME}"), recreate, None),
        rule("any other field of a pod template", recreate, Some("only the pods of that component")),
    ]);
    let notes =
        vec!["An instance changes all its pods at once. Under gang scheduling, replacing one replaces all.".to_owned()];
    Explanation { kind: kind.name.to_owned(), controller: release.name.to_owned(), rules, notes }
}

/// Adds what the update type does.
pub fn sets(kind: &Kind, release: &Release) -> Explanation {
    let recreate = release.api.recreate;
    let stateful = if release.stateful_recreate {
        format!("A stateful set with the update type {recreate} replaces its instances on any change.")
    } else {
        format!("A stateful set updates in place even with the update type {recreate}.")
    };
    let stateless = if release.stateless_in_place {
        format!("A stateless set with the update type {recreate} replaces its instances, under new names.")
    } else {
        "A stateless set replaces its instances, under new names, unless the update type is InPlaceIfPossible.".into()
    };
    let mut explanation = pods(kind, release);
    let never = "No update type keeps a pod from being recreated, not even InPlaceOnly.".to_owned();
    explanation.notes.extend([never, stateful, stateless]);
    explanation
}

/// Adds what a group does with its roles.
pub fn groups(kind: &Kind, release: &Release) -> Explanation {
    let mut explanation = sets(kind, release);
    explanation.notes.extend(
        [
            "A role's update type defaults to InPlaceIfPossible. Its labels and annotations roll nothing.",
            "Roles roll together. Removing or renaming one deletes all its instances at once.",
            "A role that runs as a StatefulSet recreates its pods on any change.",
        ]
        .map(str::to_owned),
    );
    explanation
}
