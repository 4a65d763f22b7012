//! OpsRequests and switchovers on a real API server. What KubeBlocks does is played back from its recordings.

use serde_json::{Value, json};

use crate::harness::{Lab, wait_for};
use crate::support::{File, Recording, merged};

fn lab_with(recording: &str) -> Option<(Lab, Recording)> {
    let (lab, recording) = (Lab::start()?, Recording::open(&format!("kubeblocks-ops-v1.2/{recording}")));
    lab.replay(&recording.dump("before.yaml"));
    Some((lab, recording))
}

fn request_of(recording: &Recording) -> File {
    File::json(&merged(&recording.read("desired.yaml"), &json!({"metadata": {"namespace": null}})))
}

fn created(lab: &Lab) -> Value {
    wait_for("a request", || lab.list("OpsRequest").pop())
}

#[test]
fn a_request_is_created_once_and_done_with_its_pods() {
    let Some((lab, recording)) = lab_with("ops-restart") else { return };
    let file = request_of(&recording);
    let mut apply = lab.spawn(&["apply", "-f", &file, "--wait"]);
    apply.wait_for_text("opsrequest/change (Restart), which is not taken up yet");
    assert!(!lab.run(&["apply", "-f", &file]).expect_code(0).stderr.contains("created"));

    lab.report("OpsRequest", &created(&lab), &json!({"phase": "Running", "progress": "2/3"}));
    lab.replay(&recording.dump("after.yaml").without("OpsRequest", "change"));
    apply.wait_for_text("which is Running, 2/3 done");
    lab.report("OpsRequest", &created(&lab), &json!({"phase": "Succeed"}));
    apply.finish().expect_code(0);
}

#[test]
fn a_failed_request_fails_its_own_command_and_no_later_one() {
    let Some((lab, _)) = lab_with("ops-switchover") else { return };
    let switchover = lab.spawn(&["switchover", "db", "--wait"]);
    let request = created(&lab);
    assert_eq!(request["spec"]["switchover"], json!([{"componentName": "store", "instanceName": "db-store-0"}]));
    lab.report("OpsRequest", &request, &json!({"phase": "Failed", "conditions": [{"message": "no quorum"}]}));
    assert!(switchover.finish().expect_code(4).stderr.contains("no quorum"));
    lab.run(&["rollout", "status", "db"]).expect_code(4);
    lab.run(&["start", "db", "--wait"]).expect_code(0);
}

#[test]
fn a_primary_is_deleted_only_once_its_role_has_moved() {
    let Some((lab, _)) = lab_with("ops-switchover") else { return };
    let mut restart = lab.spawn(&["rollout", "restart", "db", "--instance", "db-store-0"]);
    lab.report("OpsRequest", &created(&lab), &json!({"phase": "Succeed"}));
    restart.wait_for_text("waiting for db-store-0 to hand its role over");
    assert!(lab.get("Pod", "db-store-0")["metadata"]["deletionTimestamp"].is_null());
    for (pod, role) in [("db-store-0", "secondary"), ("db-store-1", "primary")] {
        lab.patch("Pod", pod, &json!({"metadata": {"labels": {"kubeblocks.io/role": role}}}));
    }
    restart.wait_for_text("deleted pod/db-store-0");
    assert_eq!(lab.list("OpsRequest").len(), 1);
}
