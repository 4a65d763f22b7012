//! Which fields of a pod template a controller changes without a new pod.

use crate::model::{Action, FieldChange, FieldPath, FieldRule};

/// Patterns from the root of a pod template, each with what a controller makes of that field and those below it.
pub type Table<T = Action> = &'static [(&'static str, T)];

/// The entry for a path from the root of a pod template, or through `spec.template`.
pub fn class_of<T: Copy>(table: Table<T>, path: &FieldPath) -> Option<T> {
    let below = path.below("spec.template");
    let path = below.as_ref().unwrap_or(path);
    table.iter().find(|(pattern, _)| path.is_within(pattern)).map(|&(_, class)| class)
}

/// Notes what each change alone does to a pod. A field that is not in the table needs a new one.
pub fn with_effects(table: Table, mut changes: Vec<FieldChange>) -> Vec<FieldChange> {
    for change in &mut changes {
        change.effect = Some(class_of(table, &change.path).unwrap_or(Action::Recreate));
    }
    changes
}

/// The table as `explain` shows it, below `root`.
pub fn rules(table: Table, root: &str, when: &str) -> Vec<FieldRule> {
    table
        .iter()
        .map(|(field, action)| FieldRule::new(FieldPath::from(root).join(*field), action.name(), when))
        .collect()
}
