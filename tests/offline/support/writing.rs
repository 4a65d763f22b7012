//! Makes a command's writes on a snapshot, where no controller answers them.

use kubectl_instance::model::{Edit, Intent, Object, Overrides, Request, Result, Snapshot, Write};
use kubectl_instance::plan::plan;
use kubectl_instance::sim::Context;
use kubectl_instance::systems::REGISTRY;
use serde_json::{Value, json};

use super::{Dump, read_yaml};

impl Dump {
    /// The documents of a file in `tests/cases`.
    pub fn case(file: &str) -> Self {
        let text = std::fs::read_to_string(format!("tests/cases/{file}.yaml")).unwrap();
        Self { items: serde_saphyr::from_multiple(&text).unwrap() }
    }

    pub fn example(name: &str) -> Self {
        Self { items: vec![read_yaml(&format!("examples/{name}.yaml"))] }
    }

    /// A manifest that says what this object's spec does.
    pub fn manifest(&self, kind: &str) -> Value {
        let object = self.of_kind(kind).next().unwrap();
        let metadata = json!({"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
        json!({"apiVersion": object["apiVersion"], "kind": kind, "metadata": metadata, "spec": object["spec"]})
    }

    pub fn spec(&self, kind: &str) -> Value {
        self.manifest(kind)["spec"].take()
    }

    #[track_caller]
    pub fn edited(&self, kind: &str, edit: Edit) -> Self {
        self.changed(kind, &[Request::Edit(edit)]).unwrap()
    }

    /// As `apply -f` does.
    #[track_caller]
    pub fn applied(&self, manifest: &Value) -> Self {
        let requests = [Request::Apply(Object::from_value(manifest).unwrap()), Request::Edit(Edit::KeepForUndo)];
        self.changed(manifest["kind"].as_str().unwrap(), &requests).unwrap()
    }

    /// The snapshot with the writes of these requests on the first object of a kind.
    pub fn changed(&self, kind: &str, requests: &[Request]) -> Result<Self> {
        let mut changed = self.clone();
        self.writes(kind, requests)?.iter().for_each(|write| changed.store(write));
        Ok(changed)
    }

    pub fn writes(&self, kind: &str, requests: &[Request]) -> Result<Vec<Write>> {
        let snapshot: Snapshot = self.items.iter().map(|item| Object::from_value(item).unwrap()).collect();
        let target = Object::from_value(self.of_kind(kind).next().unwrap()).unwrap().reference();
        let intent = Intent { target, requests: requests.to_vec(), ..Intent::default() };
        Ok(plan(
            &[intent],
            Context { snapshot: &snapshot, overrides: &Overrides::default(), registry: &REGISTRY, now: None },
        )?
        .remove(0)
        .plan
        .writes)
    }

    pub fn store(&mut self, write: &Write) {
        let Write::Patch { live, desired } = write else { panic!("{write:?} is no patch") };
        let stored = self.object(live.kind(), live.name());
        *stored = desired.to_value();
        if stored["spec"] != live.value()["spec"] {
            stored["metadata"]["generation"] = json!(live.meta().generation + 1);
        }
    }
}
