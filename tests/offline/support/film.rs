//! Films of rollouts on a real node, from `tests/films`.

use std::collections::BTreeMap;
use std::io::BufReader;

use kubectl_instance::model::value::{items, text};
use serde_json::Value;

use super::{Dump, Output};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/films");
const SUFFIX: &str = ".json.gz";

/// The scenario, and every watch event of its namespace.
pub struct Film(pub Value);

impl Film {
    pub fn names() -> Vec<String> {
        let files = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        files.filter_map(|file| Some(file.strip_suffix(SUFFIX)?.to_owned())).collect()
    }

    #[track_caller]
    pub fn open(name: &str) -> Self {
        let file = std::fs::File::open(format!("{FOLDER}/{name}{SUFFIX}")).expect(name);
        Self(serde_json::from_reader(BufReader::new(flate2::read::GzDecoder::new(file))).unwrap())
    }

    /// The last state before the change, and then every state from the change on.
    pub fn frames(&self) -> (Dump, Vec<Dump>) {
        let (mut objects, mut before, mut after) = (BTreeMap::new(), None, Vec::new());
        // No other Normal event says anything that one look goes by.
        let is_read = |object: &Value| object["type"] != "Normal" || object["reason"] == "RecreateGroup";
        for event in items(&self.0["events"]).iter().filter(|event| is_read(&event["object"])) {
            let object = &event["object"];
            let dump = |objects: &BTreeMap<_, &Value>| Dump { items: objects.values().copied().cloned().collect() };
            if text(&object["metadata"]["resourceVersion"]).parse().ok() >= self.0["changedAt"].as_u64() {
                before.get_or_insert_with(|| dump(&objects));
            }
            let uid = text(&object["metadata"]["uid"]);
            let is_repeated = objects.insert(uid, object).is_some() && object["reason"] == "Unhealthy";
            if event["type"] == "DELETED" {
                objects.remove(uid);
            }
            after.extend((before.is_some() && !is_repeated).then(|| dump(&objects)));
        }
        (before.unwrap(), after)
    }

    pub fn last(&self) -> Dump {
        self.frames().1.pop().unwrap()
    }

    /// Runs a command on the film's target, in one frame.
    pub fn ask(&self, frame: &Dump, words: &[&str]) -> Output {
        frame.run(&[words, &[text(&self.0["target"]), "--controller", text(&self.0["controller"])]].concat())
    }

    pub fn status(&self, frame: &Dump) -> Value {
        self.ask(frame, &["rollout", "status", "--watch=false"]).json()
    }
}
