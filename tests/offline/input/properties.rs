//! Properties of the JSON and YAML readers and of the merge.

use kubectl_instance::manifest::{apply, parse_value, read_snapshot};
use kubectl_instance::model::{Object, Schema};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{HEAD, SHAPE, read};
use crate::support::{File, seeded};

/// Values whose keys and text are apt to confuse a reader.
pub fn values() -> impl Strategy<Value = Value> {
    let text = prop_oneof![
        "[a-c \\[\\]{}\"\\\\:,#\n\té😀-]{0,6}",
        select(&["items", "name", "<<", "yes", "0644", "~", "---", "spec", "template", "containers"][..])
            .prop_map(String::from),
    ];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-999..999).prop_map(|whole| json!(f64::from(whole) + 0.25)),
        text.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(text.clone(), inner, 0..4).prop_map(Value::from_iter)
        ]
    })
}

fn object(index: usize, spec: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{index}"), "uid": "u"}, "spec": spec})
}

/// Block YAML, with every scalar as in JSON.
fn block(value: &Value, indent: &str) -> String {
    let line = |start: String, inner| format!("\n{indent}{start} {}", block(inner, &format!("{indent}  ")));
    match value {
        Value::Array(list) if !list.is_empty() => list.iter().map(|item| line("-".into(), item)).collect(),
        Value::Object(map) if !map.is_empty() => {
            map.iter().map(|(key, inner)| line(format!("{}:", json!(key)), inner)).collect()
        }
        _ => value.to_string(),
    }
}

fn fragments() -> impl Strategy<Value = String> {
    let pieces = "{|}|[|]|,|:|: |- |-|\n|\n  |\"|'|\\|\\'|&a |*a|<<: |!!int |#|? |>\n|---\n|items|\"items\":|0x1|é|a";
    vec(select(pieces.split('|').collect::<Vec<_>>()), 0..24).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_list_reads_the_same_in_every_form(specs in vec(values(), 1..4)) {
        let items: Vec<_> = specs.iter().enumerate().map(|(index, spec)| object(index, spec)).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let documents = items.iter().map(|item| format!("---{}\n", block(item, ""))).collect();
        let in_a_row = items.iter().map(Value::to_string).collect();
        for text in [list.to_string(), format!("{list:#}"), format!("---\n{list:#}"), block(&list, ""), documents, in_a_row] {
            let manifests: Vec<_> = read(&text).unwrap().iter().map(|document| document.object.to_value()).collect();
            prop_assert_eq!(&manifests, &items, "{}", text);
            let snapshot = read_snapshot(&[(*File::new(&text)).into()], "", &|_| false).unwrap();
            prop_assert_eq!(&snapshot.objects().map(Object::to_value).collect::<Vec<_>>(), &items, "{}", text);
        }
    }

    #[test]
    fn json_may_be_cut_by_the_read_buffer_anywhere(spec in values(), shift in 0..200_usize) {
        let item = object(0, &spec);
        let text = format!(r#"{{"apiVersion":"v1","kind":"List",{}"items":[{item:#}]}}"#, " ".repeat((1 << 16) - 240 + shift));
        prop_assert_eq!(read(text).unwrap()[0].object.to_value(), item);
    }

    #[test]
    fn json_that_is_cut_short_is_refused(spec in values(), cut in any::<prop::sample::Index>()) {
        let text = json!({"apiVersion": "v1", "kind": "List", "items": [object(0, &spec), object(1, &spec)]}).to_string();
        prop_assert!(read(&text.as_bytes()[..cut.index(text.len())]).is_err());
    }

    #[test]
    fn an_alias_and_a_merge_equal_their_anchor(value in values()) {
        let read = parse_value(&format!("a: &a {{k: {value}}}\nb: *a\nc: {{k: 0, <<: *a}}"), "text").unwrap();
        prop_assert_eq!(read, json!({"a": {"k": value}, "b": {"k": value}, "c": {"k": value}}));
    }

    #[test]
    fn an_integer_reads_the_same_in_every_base(number in 0..i64::MAX) {
        let text = format!("[{number}, +{number}_, 0{number:o}, 0o{number:o}, 0x{number:X}, 0b{number:b}]");
        prop_assert_eq!(parse_value(&text, "text").unwrap(), json!(vec![number; 6]));
    }

    #[test]
    fn any_text_is_read_or_refused_with_its_place(text in fragments(), start in select(&["", "{", HEAD][..])) {
        match read(format!("{start}{text}")) {
            Ok(documents) => prop_assert!(documents.iter().all(|document| document.object.name() == "a")),
            Err(problem) => prop_assert!(problem.message.starts_with("FILE:") || problem.message == "no objects in FILE"),
        }
    }

    #[test]
    fn applying_twice_is_applying_once(live in values(), wanted in values(), strategic_merge: bool) {
        let shape = Schema { strategic_merge, ..SHAPE };
        let template = |containers: &Value| object(0, &json!({"template": {"spec": {"containers": containers}}}));
        let manifest = template(&wanted);
        if let Ok(once) = apply(Some(&template(&live)), &manifest, &shape)
            && let Ok(twice) = apply(Some(&once.desired), &manifest, &shape)
        {
            prop_assert_eq!(twice.desired, once.desired);
        }
    }
}
