//! A List in kubectl's layout has a reader of its own, which must agree with the YAML parser.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

use super::read;
use crate::support::{Recording, in_parallel, seeded};

/// With a comment on its first line, the parser reads all of it.
fn both_ways(dump: &str) -> [Result<Vec<(String, Value)>, String>; 2] {
    [dump.to_owned(), dump.replacen('\n', " # comment\n", 1)].map(|text| {
        let documents = read(text).map_err(|problem| problem.message)?;
        let line = |origin: &str| origin.rsplit(':').next().unwrap().to_owned();
        Ok(documents.iter().map(|it| (line(&it.origin), it.object.to_value())).collect())
    })
}

#[test]
fn recorded_dumps_read_the_same_both_ways() {
    let files: Vec<_> = Recording::all().iter().step_by(10).map(|it| it.path("before.yaml")).collect();
    let differs = |file: &String| {
        let [own, parsed] = both_ways(&std::fs::read_to_string(file).unwrap());
        own.unwrap() != parsed.unwrap()
    };
    assert_eq!(in_parallel(&files, differs).into_iter().find(|(_, differs)| *differs), None);
}

/// Mostly sound, so that the odd parts are reached.
fn lines() -> impl Strategy<Value = String> {
    let indent = select(&[2, 2, 2, 2, 2, 2, 2, 4, 4, 4, 4, 0, 3, 6][..]);
    let start =
        "a: ¦b: ¦c: ¦a: ¦b: ¦a:¦b:¦- ¦- ¦- a: ¦- a:¦- - ¦-¦¦? ¦: ¦'k': ¦on: ¦<<: ¦.: ¦f:a: ¦a b: ¦a:: ¦-: ¦\t¦-  a: ";
    let value = "x¦x¦x¦¦¦¦1¦0x1F¦yes¦null¦{}¦[]¦''¦'1'¦\"y\"¦'¦\"¦'it''s'¦\"\\t\"¦'\\'¦x y¦x ¦ x¦x:¦x: y¦x#y¦x #y¦#¦|¦|+¦>-¦|2¦\
        -¦--f¦é¦&a x¦*a¦!!str 1¦[x,¦]¦{a: 1}¦[cat, -]¦...¦x,]¦%x";
    let parts = |all: &'static str| select(all.split('¦').collect::<Vec<_>>());
    let line = (indent, parts(start), parts(value));
    vec(line.prop_map(|(indent, start, value)| format!("{}{start}{value}\n", " ".repeat(indent))), 1..5)
        .prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_lines_read_the_same_both_ways(lines in lines(), last in select(&["  z: 1\n", "  z:\n", "  z:\n  - 1\n"][..])) {
        let item = "- apiVersion: v1\n  kind: Pod\n  metadata:\n    name: a\n";
        let [own, parsed] = both_ways(&format!("apiVersion: v1\nitems:\n{item}{last}{lines}{item}kind: List\n"));
        prop_assert_eq!(own, parsed);
    }
}
