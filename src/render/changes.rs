//! A changed value as rows: one for each flag of a command line, and for each line of a script or a file.

use serde_json::{Value, json};
use similar::DiffOp;
use similar::algorithms::{Capture, Replace, myers};

use super::text::between;
use crate::model::{FieldChange, redact};

/// Longer texts are shown as one row, since a diff can take quadratic time.
const MOST_UNITS: usize = 5000;

pub fn rows(change: &FieldChange, is_wide: bool) -> Vec<String> {
    // Credentials are known by what stands beside them, so they go before the value is taken apart.
    let (from, to) = redact::sides(change);
    let is_command = change.path.ends_with("args") || change.path.ends_with("command");
    let (old, new) = (units(&from, is_command), units(&to, is_command));
    let mut rows = Vec::new();
    if !old.is_empty() && !new.is_empty() && (3..MOST_UNITS).contains(&(old.len() + new.len())) {
        let mut edits = Replace::new(Capture::new());
        let Ok(()) = myers::diff_deadline_raw(&mut edits, &old, 0..old.len(), &new, 0..new.len(), None);
        for edit in edits.into_inner().ops().iter().filter(|it| !matches!(it, DiffOp::Equal { .. })) {
            let mut added: Vec<_> = new[edit.new_range()].iter().collect();
            for gone in &old[edit.old_range()] {
                let heir = added.iter().position(|unit| name(unit) == name(gone)).map(|at| added.remove(at));
                rows.push(between(&json!(gone), &json!(heir), is_wide));
            }
            rows.extend(added.into_iter().map(|unit| between(&Value::Null, &json!(unit), is_wide)));
        }
    }
    if rows.is_empty() { vec![between(&from, &to, is_wide)] } else { rows }
}

/// What a flag or a setting is called.
fn name(unit: &str) -> &str {
    unit.split(['=', ':', ' ']).next().unwrap_or_default()
}

/// Each flag with its values, and each line.
fn units(value: &Value, is_command: bool) -> Vec<String> {
    let texts: Vec<_> = match value {
        Value::Array(words) if is_command => words.iter().filter_map(Value::as_str).collect(),
        Value::Object(variable) if variable.len() == 2 && variable.contains_key("name") => {
            Vec::from_iter(value["value"].as_str())
        }
        _ => Vec::from_iter(value.as_str()),
    };
    let mut units: Vec<String> = Vec::new();
    for text in texts {
        let awaits_value = |last: &&mut String| last.starts_with('-') && !last.contains([' ', '=']);
        match units.last_mut().filter(awaits_value) {
            Some(flag) if !text.starts_with('-') && !text.contains(['\n', ' ']) => *flag += &format!(" {text}"),
            _ => {
                let broken = text.replace(" --", "\n--");
                let lines = broken.lines().map(|line| line.trim_end_matches('\\').trim()).filter(|it| !it.is_empty());
                units.extend(lines.map(str::to_owned));
            }
        }
    }
    units
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(path: &str, from: Value, to: Value) -> Vec<String> {
        rows(&FieldChange::new(path.into(), from, to, None), false)
    }

    #[test]
    fn each_flag_has_a_row() {
        let rows = of("c.args", json!(["--tp", "4", "--a=1", "--old"]), json!(["--tp", "8", "--a=1", "--new", "x"]));
        assert_eq!(rows, ["--tp 4 -> --tp 8", "--old -> (none)", "(none) -> --new x"]);
    }

    #[test]
    fn a_script_goes_by_line_and_keeps_its_secrets() {
        let script = |size, key| json!(["sh", "-c", format!("set -e\nserve \\\n  --size {size} --api-key {key}\n")]);
        assert_eq!(
            of("c.command", script(1, "hunter2"), script(2, "hunter3")),
            ["--size 1 -> --size 2", "--api-key (hidden) -> --api-key (hidden, changed)"]
        );
    }
}
