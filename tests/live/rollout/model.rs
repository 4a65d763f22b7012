//! Random sequences of commands, kills, reruns and second writers, held against what a user would expect.
//!
//! `MODEL_SEEDS=40 cargo test --test live model` runs it long.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures::{AsyncBufReadExt, StreamExt};
use kubectl_instance::model::value::{items, text};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{lab_with, replaced, tags, uids, with_claims, words};
use crate::harness::{Fault, Lab, in_background, wait_until};
use crate::support::{File, Output, in_parallel};

const ROUNDS: usize = 12;
/// The count is this or one more, so these pods are always wanted.
const CORE: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Hold {
    None,
    Canary,
    Pause,
}

struct Model<'a> {
    lab: &'a Lab,
    random: TestRng,
    /// The tag that the held pods run, and the one in the spec.
    stable: u32,
    newest: u32,
    last_tag: u32,
    hold: Hold,
    replicas: usize,
    log: Vec<String>,
}

#[test]
fn no_sequence_loses_a_pod_or_a_volume_or_ends_with_a_false_success() {
    let count = std::env::var("MODEL_SEEDS").map_or(2, |count| count.parse().unwrap());
    in_parallel(&Vec::from_iter(0..count), |&seed: &u8| {
        let Some(lab) = lab_with(&with_claims(CORE, "Delete")) else { return };
        let (claims, excesses) = (uids(&lab, "PersistentVolumeClaim"), watch_budget(&lab));
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let mut model = Model {
            lab: &lab,
            random,
            stable: 1,
            newest: 1,
            last_tag: 1,
            hold: Hold::None,
            replicas: CORE,
            log: Vec::new(),
        };
        for _ in 0..ROUNDS {
            model.round();
            let now = uids(&lab, "PersistentVolumeClaim");
            assert!(
                claims.iter().all(|(name, uid)| now.get(name) == Some(uid)),
                "seed {seed} lost a volume: {:#?}",
                model.log
            );
            assert_eq!(*excesses.lock().unwrap(), [""; 0], "seed {seed} went past the budget: {:#?}", model.log);
        }
    });
}

impl Model<'_> {
    fn round(&mut self) {
        let pods = uids(self.lab, "Pod");
        let had = self.tags();
        let mut restarted = Vec::new();
        match (self.random.random_range(0..8), self.hold) {
            (0, _) => self.scale(),
            (1, Hold::None | Hold::Pause) => self.release(""),
            (2, Hold::None) => {
                self.hold = Hold::Canary;
                self.release(" --canary=1");
            }
            (3, Hold::None) => {
                self.hold = Hold::Pause;
                self.command("pause web", 0);
            }
            (4, Hold::None) => {
                let good = self.newest;
                let is_broken = self.random.random();
                if is_broken {
                    self.command("apply web --image=app=app:broken --progress-deadline=1s", 4);
                } else {
                    self.release("");
                }
                self.command("rollout undo web", 0);
                (self.stable, self.newest) = (good, good);
                restarted = pods.keys().skip(if is_broken { self.replicas - 1 } else { 0 }).cloned().collect();
            }
            (_, Hold::None) => restarted = self.restart(),
            (1 | 2, Hold::Canary) => {
                self.command("rollout undo web", 0);
                (self.hold, self.newest) = (Hold::None, self.stable);
            }
            (_, hold) => {
                self.command(if hold == Hold::Pause { "resume web" } else { "rollout promote web" }, 0);
                (self.hold, self.stable) = (Hold::None, self.newest);
            }
        }
        let now = self.tags();
        let count = |tag: u32| now.iter().filter(|own| **own == tag).count();
        let expected = if self.hold == Hold::Canary { (self.replicas - 1, 1) } else { (self.replicas, 0) };
        let newer = if self.newest == self.stable { 0 } else { count(self.newest) };
        assert_eq!((count(self.stable), newer), expected, "{now:?} after {:#?}", self.log);
        let is_due =
            |(ordinal, name): &(usize, &String)| had.get(*ordinal) != now.get(*ordinal) || restarted.contains(name);
        let due: Vec<_> = pods.keys().enumerate().filter(is_due).map(|(_, name)| name.clone()).collect();
        assert_eq!(replaced(self.lab, &pods), due, "after {:#?}", self.log);
    }

    fn tags(&self) -> Vec<u32> {
        tags(self.lab).split(' ').map(|tag| tag.parse().unwrap_or(0)).collect()
    }

    fn release(&mut self, flags: &str) {
        self.last_tag += 1;
        self.newest = self.last_tag;
        let mut set = with_claims(self.replicas, "Delete");
        set["spec"]["template"]["spec"]["containers"][0]["image"] = json!(format!("app:{}", self.newest));
        let file = File::json(&set);
        self.command(&format!("apply -f {}{flags}", &*file), 0);
        if self.hold == Hold::None {
            self.stable = self.newest;
        }
    }

    fn scale(&mut self) {
        self.replicas = CORE + usize::from(self.replicas == CORE);
        let command = format!("scale web --replicas={}", self.replicas);
        if self.replicas == CORE {
            self.lab.run(&words(&command)).expect_code(3);
        }
        self.command(&format!("{command} --allow=volume-deletion"), 0);
    }

    /// Two restarts side by side, of different pods.
    fn restart(&mut self) -> Vec<String> {
        let own = self.random.random_range(0..CORE);
        let other = format!("web-{}", (own + 1) % CORE);
        let second = self.lab.spawn(&["rollout", "restart", "web", "--instance", &other, "--wait"]);
        self.command(&format!("rollout restart web --instance=web-{own}"), 0);
        second.finish().expect_code(0);
        self.lab.wait_until_rolled_out("web");
        vec![format!("web-{own}"), other]
    }

    /// Kills the command after some of its writes, and runs it again. Another writer keeps changing the set's labels.
    fn command(&mut self, command: &str, code: i32) {
        let (line, writes) = (format!("{command} --wait --until=held"), self.random.random_range(1..5));
        self.log.push(format!("{line}, killed after {writes} writes"));
        let (proxy, is_cut) = (self.lab.proxy(), Arc::new(AtomicBool::new(false)));
        let (api, cut, mut meddles) = (self.lab.api.clone(), is_cut.clone(), self.random.random_range(0..3));
        let path = format!("/apis/apps/v1/namespaces/{}/statefulsets/web", self.lab.namespace);
        let (mut sent, round) = (0, self.log.len());
        proxy.inject(move |request| {
            if request.is_write() && meddles > 0 {
                meddles -= 1;
                api.call("PATCH", &path, &json!({"metadata": {"labels": {"other": format!("{round}-{meddles}")}}}));
            } else if sent >= writes {
                cut.store(true, Ordering::SeqCst);
                return Some(Fault::Hang);
            }
            sent += usize::from(request.is_write());
            None
        });
        let mut first = proxy.spawn(&words(&line));
        wait_until("the kill or the end", || is_cut.load(Ordering::SeqCst) || !first.is_running());
        let output: Output = if is_cut.load(Ordering::SeqCst) {
            drop(first);
            self.lab.run(&words(&line))
        } else {
            first.finish()
        };
        assert_eq!(output.code, code, "{output:#?} after {:#?}", self.log);
    }
}

/// Collects each deletion of a serving pod that came while another of those always wanted did not serve.
fn watch_budget(lab: &Lab) -> Arc<Mutex<Vec<String>>> {
    let (excesses, client) = (Arc::new(Mutex::new(Vec::new())), lab.api.0.clone());
    let request = http::Request::get(format!("/api/v1/namespaces/{}/pods?watch=true", lab.namespace));
    let found = excesses.clone();
    in_background(async move {
        let mut lines = client.request_stream(request.body(Vec::new()).unwrap()).await.unwrap().lines();
        let mut serving = BTreeMap::new();
        while let Some(Ok(line)) = lines.next().await {
            let pod = serde_json::from_str::<Value>(&line).unwrap()["object"].take();
            let name = text(&pod["metadata"]["name"]).to_owned();
            let is_ready =
                items(&pod["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
            let serves = is_ready && pod["metadata"]["deletionTimestamp"].is_null();
            let served = name != format!("web-{CORE}") && serving.insert(name.clone(), serves) == Some(true);
            if served && !serves && serving.values().filter(|serves| !**serves).count() > 1 {
                found.lock().unwrap().push(name);
            }
        }
    });
    excesses
}
