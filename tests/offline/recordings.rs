//! Holds the binary against every recording of a real controller.

use std::collections::{BTreeMap, BTreeSet};

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::support::{Dump, File, Recording, in_parallel, merged, run};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The archive of scenarios whose waves depend on timing.
const RACES: &str = "races";

/// `RECORDINGS=rbg-v0.8/group` checks only those whose `CONTROLLER/NAME` starts so.
#[test]
fn every_recording_agrees() {
    let prefix = std::env::var("RECORDINGS").unwrap_or_default();
    let title = |recording: &Recording| format!("{}/{}", recording.controller, recording.name);
    let mut recordings = Recording::all();
    recordings.retain(|recording| title(recording).starts_with(&prefix));
    assert!(!recordings.is_empty(), "no recording starts with {prefix:?}");

    let (mut counts, mut faults) = (BTreeMap::<_, (usize, usize)>::new(), Vec::new());
    for (recording, found) in in_parallel(&recordings, |recording| Case::new(recording).disagreements()) {
        let (agreeing, all) = counts.entry(&recording.controller).or_default();
        *agreeing += usize::from(found.as_ref().is_ok_and(Vec::is_empty));
        *all += 1;
        let found = found.unwrap_or_else(|failure| vec![failure]);
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", title(recording))));
    }
    for (controller, (agreeing, all)) in counts {
        println!("{controller}: {agreeing} of {all} recordings agree");
    }
    faults.sort();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// The error is a command that gave no answer.
type Answer<T> = Result<T, String>;

/// One recording, and the questions that it can answer.
struct Case<'a> {
    recording: &'a Recording,
    scenario: Value,
    expected: Value,
    before: Dump,
    after: Dump,
    kind: String,
    name: String,
    /// `TYPE.GROUP/NAME`.
    target: String,
    flags: Vec<String>,
    /// The change brings an image that never becomes ready, which no plan can foresee.
    unforeseeable: bool,
}

impl<'a> Case<'a> {
    fn new(recording: &'a Recording) -> Self {
        let [scenario, expected, desired] =
            ["scenario.yaml", "expected.json", "desired.yaml"].map(|f| recording.read(f));
        let target = if scenario["operation"].is_null() { &desired } else { &scenario["objects"][0] };
        let (kind, name) = (text(&target["kind"]), text(&target["metadata"]["name"]));
        let group = text(&target["apiVersion"]).split('/').next().unwrap();
        let after = recording.dump("after.yaml");
        let crashes = after.of_kind("Pod").any(|pod| pod["spec"].to_string().contains("crashing"));
        let was_crashing =
            recording.dump("before.yaml").of_kind("Pod").any(|pod| pod["spec"].to_string().contains("crashing"));
        let controller = recording.release();
        let flags = ["-n", text(&desired["metadata"]["namespace"]), "--controller", &controller, "-o", "json"];
        let gates = items(&expected["assume"]).iter().flat_map(|gate| ["--assume", text(gate)]);
        Self {
            recording,
            before: recording.dump("before.yaml"),
            after,
            target: format!("{}.{group}/{name}", kind.to_lowercase()),
            kind: kind.to_owned(),
            name: name.to_owned(),
            flags: flags.into_iter().chain(gates).map(str::to_owned).collect(),
            unforeseeable: (crashes && !was_crashing) || scenario["change"].to_string().contains("broken"),
            scenario,
            expected,
        }
    }

    fn disagreements(&self) -> Answer<Vec<String>> {
        if self.scenario["fail"].is_array() {
            return self.compare_failure();
        }
        let (before, mut faults) = (self.recording.path("before.yaml"), Vec::new());
        let plan = if self.scenario["operation"].is_null() {
            faults.extend(self.compare_waves("-f", &self.plan_from_manifest()?));
            self.plan(&before, &[&self.target, "--patch", &self.change().to_string()])?
        } else {
            self.plan(&before, &["-f", &self.recording.path("desired.yaml")])?
        };
        faults.extend(self.compare_waves("", &plan));
        let claims =
            |dump: &Dump| dump.of_kind("PersistentVolumeClaim").map(|it| it["spec"].clone()).collect::<Vec<_>>();
        let worked = self.expected["phase"] == "Succeed" || claims(&self.before) != claims(&self.after);
        if self.recorded_waves().is_empty() && plan["outcome"] == "complete" && !worked {
            faults.push("the outcome is complete, but nothing happened".to_owned());
        }
        if self.expected["phase"] == "Failed" && !matches!(text(&plan["outcome"]), "rejected" | "blocked") {
            faults.push(format!("the outcome is {}, but the request was refused", plan["outcome"]));
        }
        faults.extend(self.compare_failovers(&plan));
        faults.extend(self.compare_losses(&plan));
        faults.extend(self.compare_status(text(&plan["outcome"]))?);
        Ok(faults)
    }

    /// No plan foresees that an action fails. Only a switchover in an update may fail and be passed over.
    fn compare_failure(&self) -> Answer<Vec<String>> {
        let status =
            self.ask(&self.recording.path("after.yaml"), &["rollout", "status", &self.target, "--watch=false"])?;
        let action = text(&self.scenario["fail"][0]);
        let agrees = match action == "switchover" && self.scenario["operation"].is_null() {
            true => status["state"] == "done",
            false => {
                status["state"] != "done"
                    && text(&status["reason"]["message"]).to_lowercase().contains(&action.to_lowercase())
            }
        };
        Ok(Vec::from_iter(
            (!agrees).then(|| format!("{action} fails; status is {}: {}", status["state"], status["reason"])),
        ))
    }

    fn compare_failovers(&self, plan: &Value) -> Option<String> {
        let recorded = self.expected["failovers"].as_u64().filter(|_| !self.unforeseeable)?;
        let planned: u64 = items(&plan["sets"]).iter().filter_map(|set| set["failovers"].as_u64()).sum();
        let fewest = planned - u64::from(has_second_round(plan));
        (!(fewest..=planned).contains(&recorded)).then(|| format!("failovers: planned {planned}; recorded {recorded}"))
    }

    fn compare_waves(&self, how: &str, plan: &Value) -> Option<String> {
        if self.recording.controller == RACES {
            return self.compare_race(how, items(&plan["waves"]));
        }
        let recorded = self.recorded_waves();
        // The recorder holds the first pod until the new config has arrived, which spares every pod its second round.
        let is_cut =
            self.unforeseeable || (has_second_round(plan) && items(&plan["waves"]).len() == 2 * recorded.len());
        let foreseeable = if is_cut { recorded.len() } else { usize::MAX };
        let planned = self.describe(items(&plan["waves"]).iter().take(foreseeable).map(|wave| &wave["steps"]));
        let recorded = self.describe(recorded.iter());
        (planned != recorded).then(|| format!("plan {how}: {planned:?}; recorded: {recorded:?}"))
    }

    /// The plan must own up to the race, be exact before it, and have the steps that were taken.
    fn compare_race(&self, how: &str, waves: &[Value]) -> Option<String> {
        let planned: Vec<_> = waves.iter().map(|wave| wave["steps"].clone()).collect();
        let Some(sure) = planned.iter().position(|wave| items(wave).iter().any(|step| step["certain"] == false)) else {
            return Some(format!("plan {how}: every step of a race is certain"));
        };
        let [planned, recorded] = [&planned[..], self.recorded_waves()].map(|waves| {
            let rest: Value = waves.iter().skip(sure).flat_map(items).cloned().collect();
            self.describe(waves.iter().take(sure).chain([&rest]))
        });
        (planned != recorded).then(|| format!("plan {how}: {planned:?}; recorded: {recorded:?}"))
    }

    fn compare_losses(&self, plan: &Value) -> Vec<String> {
        let compare = |what: &str, planned: BTreeSet<&str>, kind| {
            let recorded = self.lost(kind);
            (planned != recorded).then(|| format!("{what} lost: planned {planned:?}; recorded {recorded:?}"))
        };
        let existing: BTreeSet<_> = self.before.of_kind("Pod").map(name_of).collect();
        let steps = items(&plan["waves"]).iter().flat_map(|wave| items(&wave["steps"]));
        let pods = steps.flat_map(|step| items(&step["pods"]));
        let pods = pods.filter(|pod| pod["action"] == "recreate" || pod["action"] == "delete");
        let pods = pods.map(|pod| text(&pod["name"])).filter(|name| existing.contains(name));
        let pods = compare("pods", pods.collect(), "Pod").filter(|_| !self.unforeseeable && !self.has_ties());
        // A recording ends while the pause or stall that defers a loss still holds.
        let volumes = items(&plan["volumes"]).iter().filter(|it| it["fate"] == "deleted" && it["deferred"] != true);
        let volumes =
            compare("volumes", volumes.map(|volume| text(&volume["name"])).collect(), "PersistentVolumeClaim");
        pods.into_iter().chain(volumes).collect()
    }

    fn compare_status(&self, outcome: &str) -> Answer<Vec<String>> {
        let mut faults = Vec::new();
        let first_wave = items(&self.expected["waves"][0]);
        if first_wave.iter().any(|step| step["action"] != "patch")
            && self.state(&self.recording.path("during.yaml"))? == "done"
        {
            faults.push("status is done in the middle of the rollout".to_owned());
        }
        let after = self.after.write();
        let state = self.state(&after)?;
        let allowed: &[&str] = match outcome {
            _ if self.unforeseeable => &["stuck"],
            _ if !self.after.of_kind("Pod").all(|pod| is_ready(pod) || is_written_off(pod)) => {
                &["stuck", "progressing", "held"]
            }
            "complete" => &["done"],
            "held" => &["held"],
            "blocked" | "rejected" => &["stuck"],
            _ => &[&state],
        };
        if !allowed.contains(&state.as_str()) {
            faults.push(format!("status at rest is {state} after a plan that was {outcome}"));
        }
        if !items(&self.plan(&after, &[&self.target])?["waves"]).is_empty() {
            faults.push("work is still planned although the controller is at rest".to_owned());
        }
        Ok(faults)
    }

    /// Plans as someone who applied a manifest without defaults and has now edited it.
    fn plan_from_manifest(&self) -> Answer<Value> {
        let patches = items(&self.scenario["setup"]).iter().filter_map(|step| step.get("patch"));
        let applied = patches.fold(self.scenario["objects"][0].clone(), |applied, patch| merged(&applied, patch));
        let mark = json!({"metadata": {"annotations": {LAST_APPLIED: applied.to_string()}}});
        let snapshot = self.before.clone().patch(&self.kind, &self.name, &mark).write();
        self.plan(&snapshot, &["-f", &File::json(&merged(&applied, &self.change()))])
    }

    /// The scenario's patch, where `"@N"` is the instance at position N from the oldest.
    fn change(&self) -> Value {
        let mut instances: Vec<_> =
            self.before.of_kind("Instance").chain(self.before.of_kind("RoleInstance")).collect();
        instances.sort_by_key(|instance| (text(&instance["metadata"]["creationTimestamp"]), name_of(instance)));
        let name =
            |patch: String, (age, instance)| patch.replace(&format!("\"@{age}\""), &format!("{:?}", name_of(instance)));
        serde_json::from_str(&instances.into_iter().enumerate().fold(self.scenario["change"].to_string(), name))
            .unwrap()
    }

    fn plan(&self, snapshot: &str, words: &[&str]) -> Answer<Value> {
        Ok(self.ask(snapshot, &[&["plan"], words].concat())?["plans"][0].take())
    }

    fn state(&self, snapshot: &str) -> Answer<String> {
        Ok(text(&self.ask(snapshot, &["rollout", "status", &self.target, "--watch=false"])?["state"]).to_owned())
    }

    fn ask(&self, snapshot: &str, words: &[&str]) -> Answer<Value> {
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        let output = run(&[words, &["--snapshot", snapshot], &flags].concat());
        if let Some(line) = output.stdout.lines().find(|line| suggests_no_namespace(line)) {
            return Err(format!("a suggested command names no namespace: {}", line.trim()));
        }
        serde_json::from_str(&output.stdout)
            .map_err(|_| format!("{} exited {}: {}", words[0], output.code, output.stderr.trim()))
    }

    fn recorded_waves(&self) -> &[Value] {
        items(&self.expected["waves"])
    }

    /// Whether the controller picks freely among equal instances, so that only the counts mean anything.
    fn has_ties(&self) -> bool {
        self.expected["ties"] == true
    }

    fn describe<'w>(&self, waves: impl Iterator<Item = &'w Value>) -> String {
        let word = |step: &Value| {
            format!(
                "{} {}",
                text(&step["action"]),
                step["instance"].as_str().filter(|_| !self.has_ties()).unwrap_or("*")
            )
        };
        let line = |wave| {
            let mut words: Vec<_> = items(wave).iter().map(word).collect();
            words.sort();
            words.join(", ")
        };
        waves.map(line).collect::<Vec<_>>().join(" | ")
    }

    /// The objects that were deleted, whether or not another has taken the name.
    fn lost(&self, kind: &'static str) -> BTreeSet<&str> {
        let staying = self.after.of_kind(kind).filter(|object| object["metadata"]["deletionTimestamp"].is_null());
        let left: BTreeSet<_> = staying.map(|object| text(&object["metadata"]["uid"])).collect();
        self.before
            .of_kind(kind)
            .filter(|object| !left.contains(text(&object["metadata"]["uid"])))
            .map(name_of)
            .collect()
    }
}

fn has_second_round(plan: &Value) -> bool {
    items(&plan["warnings"]).iter().any(|warning| warning["code"] == "config-rendered")
}

/// Pasted in another namespace, such a command would reach another object.
fn suggests_no_namespace(json: &str) -> bool {
    let commands = json.split("kubectl instance ").skip(1).filter_map(|rest| rest.split('"').next());
    commands.filter(|command| command.contains('/')).any(|command| !command.contains(" -n "))
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn is_ready(pod: &Value) -> bool {
    items(&pod["status"]["conditions"]).iter().any(|each| each["type"] == "Ready" && each["status"] == "True")
}

/// A ReplicaSet replaces a pod that has ended, and leaves it there.
fn is_written_off(pod: &Value) -> bool {
    pod["status"]["phase"] == "Failed" && pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
}
