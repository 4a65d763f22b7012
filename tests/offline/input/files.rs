//! Files, folders, encodings and the errors that name them.

use std::fs;

use kubectl_instance::manifest::{self, parse_value, read_snapshot};
use kubectl_instance::pod::AsPod;
use serde_json::json;

use super::{HEAD, read, refusal};
use crate::support::{File, Recording, run, run_with_input};

fn lines(content: &str) -> Vec<String> {
    read(content).unwrap().iter().map(|document| document.origin.rsplit(':').next().unwrap().to_owned()).collect()
}

#[test]
fn each_object_knows_its_line() {
    let item = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}"#;
    assert_eq!(lines(&format!("# comment\n{HEAD}---\n---\n\n{HEAD}")), ["2", "8"]);
    assert_eq!(lines(&format!("apiVersion: v1\nitems:\n- {item}\n\n- {item}\nkind: List\n")), ["3", "5"]);
    let list = format!("{{\"items\": [\n{item},\n{item}\n], \"apiVersion\": \"v1\", \"kind\": \"List\"}}");
    assert_eq!(lines(&format!("\n{list}\n\n{item}")), ["3", "4", "7"]);
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    let item = "{\n\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"metadata\": {\"name\": \"a\"}}";
    for (content, expected) in [
        (format!("{HEAD}---\n{HEAD}a:\n\tb: 1\n"), "FILE:9: not valid YAML: tabs"),
        (format!("{HEAD}---\n{HEAD}").replace('\n', "\r"), "FILE:1: lines end in a lone CR"),
        (format!("{HEAD}a: {{{{ .Values.a }}}}\n"), "FILE:4: a key is a map or a list"),
        (
            format!("{HEAD}---\nreplicas: 3\n"),
            "FILE:5: this is not a Kubernetes object: it has no apiVersion and no kind",
        ),
        ("apiVersion: v1\nkind: Pod\n".to_owned(), "FILE:1: Pod has no metadata.name"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: 7}".to_owned(), "FILE:1: Pod: metadata.name must be a string"),
        (
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n".to_owned(),
            "FILE:1: a Kustomization is input",
        ),
        (format!("{{\"items\": [{item},\n{item}\n{item}]}}"), "FILE:7: not valid JSON: expected `,` or `]`"),
        (format!("{{\"items\": [{item},\n{{\n\"a\" \"b\"}}]}}"), "FILE:5: not valid JSON: expected `:`"),
        (format!("{{\"items\": [{item}"), "FILE:3: not valid JSON: EOF"),
        ("# nothing\n---\n".to_owned(), "no objects in FILE"),
    ] {
        let message = refusal(&content);
        assert!(message.starts_with(expected), "{content}\n{message}");
    }
}

#[test]
fn no_error_shows_what_a_secret_holds() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";
    for rest in [
        "stringData: {a: \"hunter2",
        "stringData: {a: *hunter2}",
        "stringData: {a: !!int hunter2}",
        "stringData:\n  a: hunter2: x",
        "stringData:\n  a: !hunter2!x y",
        "--- hunter2",
        "---\nhunter2",
        "  annotations: hunter2",
        "  generation: hunter2",
        "items: hunter2",
    ] {
        assert!(!refusal(format!("{secret}{rest}")).contains("hunter2"), "{rest}");
    }
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    let expected = json!("é😀\nb\n");
    let yaml = format!("{HEAD}a: |\n  é😀\n  b");
    let json = serde_json::to_string_pretty(read(&yaml).unwrap()[0].object.value()).unwrap();
    for text in [yaml, json] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.into_bytes(), marked.into_bytes(), little, big] {
            assert_eq!(read(bytes).unwrap()[0].object.value()["a"], expected);
        }
    }
}

#[test]
fn a_folder_is_read_in_order_and_below_only_on_request() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::create_dir_all(folder.path().join("c/empty")).unwrap();
    for file in ["d.json", "b.yml", "a.yaml", "notes.md", "c/inner.yaml"] {
        let name = file.replace('/', "-");
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}});
        fs::write(folder.path().join(file), object.to_string()).unwrap();
    }
    let names = |recursive| -> Vec<_> {
        let documents = manifest::read(&[folder.path().into()], recursive).unwrap();
        documents.iter().map(|document| document.object.name().to_owned()).collect()
    };
    assert_eq!(names(false), ["a.yaml", "b.yml", "d.json"]);
    assert_eq!(names(true), ["a.yaml", "b.yml", "c-inner.yaml", "d.json"]);
    let empty = manifest::read(&[folder.path().join("c/empty")], true).unwrap_err();
    assert!(empty.message.ends_with("holds no .yaml, .yml or .json file"), "{empty}");
}

#[test]
fn a_url_and_a_missing_file_are_errors() {
    for (path, expected) in [("https://example.test/a.yaml", "is a URL"), ("absent.yaml", "cannot read absent.yaml")] {
        let output = run(&["plan", "--snapshot", path]).expect_code(1);
        assert!(output.stderr.contains(expected), "{output:?}");
    }
}

#[test]
fn standard_input_gives_the_same_plan_as_a_file() {
    let recording = Recording::open("statefulset/image-ordered");
    let (before, desired) = (recording.path("before.yaml"), recording.path("desired.yaml"));
    let plan = run(&["plan", "--snapshot", &before, "-f", &desired, "-o", "json"]).expect_code(0).plan();
    assert_eq!(plan["outcome"], "complete");
    for (snapshot, manifest, input) in [("-", &*desired, &before), (&*before, "-", &desired)] {
        let args = ["plan", "--snapshot", snapshot, "-f", manifest, "-o", "json"];
        assert_eq!(run_with_input(&args, &fs::read(input).unwrap()).plan(), plan);
    }
}

#[test]
fn a_snapshot_gains_namespaces() {
    let file = File::new(
        "apiVersion: v1\nkind: List\nitems:
- {apiVersion: v1, kind: Pod, metadata: {name: a}}
- {apiVersion: v1, kind: Pod, metadata: {name: b, namespace: other}}
- {apiVersion: v1, kind: Secret, metadata: {name: c}}
- {apiVersion: v1, kind: Node, metadata: {name: d}}
- {apiVersion: example.test/v1, kind: Class, metadata: {name: e, namespace: stray}}",
    );
    let snapshot = read_snapshot(&[(*file).into()], "here", &|object| object.kind() == "Class").unwrap();
    let places: Vec<_> = snapshot.objects().map(|object| format!("{}/{}", object.namespace(), object.name())).collect();
    assert_eq!(places, ["/e", "/d", "here/a", "other/b", "here/c"]);
}

#[test]
fn an_empty_file_is_not_an_empty_cluster() {
    let count =
        |content| read_snapshot(&[(*File::new(content)).into()], "", &|_| false).map(|all| all.objects().count());
    assert_eq!(count("{apiVersion: v1, kind: List, items: []}"), Ok(0));
    assert!(count("\n").unwrap_err().message.starts_with("no objects in "));
}

#[test]
fn a_merged_key_does_not_repeat_in_a_snapshot() {
    let file =
        File::new("apiVersion: v1\nkind: Pod\nmetadata: {name: a, uid: u}\nspec: {<<: {nodeName: a}, nodeName: b}");
    let snapshot = read_snapshot(&[(*file).into()], "", &|_| false).unwrap();
    assert_eq!(snapshot.objects().next().unwrap().pod().unwrap().node.as_deref(), Some("b"));
}

#[test]
fn a_patch_is_json_or_yaml() {
    let expected = json!({"items": [{"mode": 420, "paused": true}], "gone": null});
    for text in [
        &expected.to_string(),
        "{items: [{mode: 0644, paused: yes}], gone: ~}",
        "gone:\nitems:\n- {mode: 420.0, paused: on}",
    ] {
        assert_eq!(parse_value(text, "--patch").unwrap(), expected);
    }
    assert!(parse_value("{\"a\": ", "--patch").unwrap_err().message.starts_with("--patch:1: not valid"));
    assert!(parse_value("a: 1\n---\nb: 2", "--patch").unwrap_err().message.contains("second document"));
}
