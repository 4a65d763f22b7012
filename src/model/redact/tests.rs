use serde_json::{Value, json};

use super::*;
use crate::model::cause_alone;
use crate::model::sealed::{self, Vault};

fn shown(path: &str, to: Value) -> String {
    sides(&FieldChange::new(path.into(), Value::Null, to, None)).1.to_string()
}

/// Each has the credential `hunter2`, or one that starts so.
const TELLING: &str = r#"
HF_TOKEN=hunter2 exec serve
export DB_PASSWORD="correct hunter2 staple"; run
serve --api-key hunter2 --port 80
serve --hf-token='hunter2'
-Ddb.password=hunter2 -Xmx1g
jdbc:postgresql://db/app?user=a&password=hunter2&ssl=true
https://blob.example/x?sv=1&sig=hunter2
host=db password=a;hunter2 sslmode=off
Server=db;User Id=sa;Pwd=hunter2;
{"db": {"password": "a \" hunter2"}}
"{\"apiKey\":\"hunter2\"}"
{'secret_key': 'hunter2'}
  password: correct hunter2 staple
aws_secret_access_key = hunter2
connecting with password: hunter2 to db
http://a:80,redis://:hunter2@b
postgres://app:p@ss/hunter2@db/app
https://hunter2@git.example/r.git
app:hunter2@tcp(db:3306)/app
jdbc:oracle:thin:scott/hunter2@db:1521/x
curl -H 'Authorization: Bearer hunter2' x
curl -H "Authorization: token hunter2" x
curl -H X-Api-Key:hunter2 x
curl -u admin:hunter2 x
mysqladmin ping -uroot -phunter2
redis-cli -h db -a hunter2 ping
mongosh -u root -p 'hunter2'
requirepass hunter2
CREATE USER a IDENTIFIED BY 'hunter2';
ALTER ROLE a WITH PASSWORD 'hunter2'
- name: DB_PASS\n  value: hunter2
{Name:"DB_PASS", Value:"hunter2"}
-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----
model hf_hunter2abcdefghijklmn
https://hooks.slack.com/services/T0/B0/hunter2
got Xq7Zr2hunter2K9Lm4Tb8Wc1Vd6"#;

const ORDINARY: &str = r#"
MAX_NUM_BATCHED_TOKENS=8192 serve --tp-size 8 --max-total-tokens 4096
--model-path /models/deepseek-ai/DeepSeek-R1-Distill-Qwen-32B --tokenizer-mode auto
--architecture DeepseekV3ForCausalLM --revision 0123456789abcdef0123456789abcdef01234567
--password-file /run/secrets/db --secret-name db --auth=true
PGPASSWORD=$(POSTGRES_PASSWORD) psql -p 5432
registry.example/auth:2@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
http://auth:8080/a@b git@host:a/b.git ssh://git@host/a
mkdir -p data && cp -a x y
FailedCreate on statefulset/auth: create Pod auth-0 failed
failed to fetch anonymous token: unexpected status 403
MountVolume.SetUp failed for volume "config" : secret "db" not found"#;

#[test]
fn credentials_in_text_are_hidden() {
    for line in TELLING.trim().lines().map(|line| line.replace(r"\n", "\n")) {
        let hidden = text(&line);
        assert!(!hidden.contains("hunter2") && hidden.contains(HIDDEN), "{line}\n{hidden}");
        assert_eq!(text(&hidden), hidden);
    }
}

#[test]
fn ordinary_text_stays() {
    ORDINARY.trim().lines().for_each(|line| assert_eq!(text(line), line));
}

#[test]
fn credentials_in_objects_are_hidden() {
    let variable = json!({"name": "HF_TOKEN", "value": "hunter2"});
    for (path, value) in [
        ("containers[db].env[HF_TOKEN]", variable.clone()),
        ("containers[db].env[apiKey].value", json!("hunter2")),
        ("containers[db].env[3].value", json!("hunter2")),
        ("containers[db]", json!({"name": "db", "env": [variable]})),
        ("annotations[copy]", json!(json!({"env": [variable]}).to_string())),
        ("containers[db].args", json!(["--api-key", "a hunter2"])),
        ("containers[db].args", json!(["--password=a hunter2"])),
        ("containers[db].args", json!(["-a", "hunter2"])),
        ("containers[db].command", json!(["sh", "-c", "mysql -phunter2"])),
        ("options[fs.s3a.secret.key]", json!("hunter2")),
        ("worker.options", json!({"accessKeySecret": "hunter2"})),
        ("containers[db].env[WANDB]", json!({"name": "WANDB", "value": "abcdef0123456789".repeat(2)})),
    ] {
        let shown = shown(path, value);
        assert!(shown.contains(HIDDEN) && !shown.contains("hunter2"), "{path}: {shown}");
    }
}

#[test]
fn references_and_counts_in_objects_stay() {
    let from_secret = json!({"secretKeyRef": {"name": "db-secret", "key": "root"}});
    for (path, value) in [
        ("env[MAX_TOKENS]", json!({"name": "MAX_TOKENS", "value": "4096"})),
        ("env[PASSWORD]", json!({"name": "PASSWORD", "valueFrom": from_secret})),
        ("spec.tolerations", json!([{"key": "gpu", "value": "a100"}])),
        ("spec.tolerations[0].key", json!("gpu")),
        ("volumes[tls]", json!({"name": "tls", "secret": {"secretName": "tls", "items": [{"key": "a", "path": "b"}]}})),
        ("containers[auth].image", json!("auth:2")),
        ("containers[db].args", json!(["--tp-size", "8", "-p", "8080"])),
        ("affinity.topologyKey", json!("zone")),
    ] {
        assert_eq!(shown(path, value.clone()), value.to_string());
    }
}

#[test]
fn only_a_credential_that_changes_says_so() {
    let args = |key: &str, size: &str| json!(["--api-key", key, "--tp-size", size]);
    let to = |to| sides(&FieldChange::new("args".into(), args("old", "4"), to, None)).1;
    assert_eq!(to(args("old", "8")), args(HIDDEN, "8"));
    assert_eq!(to(args("new", "4")), args(CHANGED, "4"));
}

#[test]
fn a_log_that_repeats_a_credential_of_its_pod_is_cleared() {
    let pod = json!({"spec": {"containers": [{"env": [{"name": "DB_PW", "value": "hunter2"}]}]}});
    assert_eq!(said_by(&pod, "login as root/hunter2 failed"), "login as root/(hidden) failed");
}

#[test]
fn a_servers_echo_of_the_object_is_left_out() {
    for (message, cause) in [
        (r#"spec.x: Invalid value: {"a":"b: \"}","c":[1]}: is wrong"#, "spec.x: Invalid value: is wrong"),
        (
            r#"[spec.env[0].value: Invalid value: "a": no, b.c: Invalid value: -1: low]"#,
            "[spec.env[0].value: Invalid value: no, b.c: Invalid value: -1: low]",
        ),
        (
            "spec: Forbidden: pod updates may not change fields\n- Value: a",
            "spec: Forbidden: pod updates may not change fields",
        ),
        (r#"exceeded quota, pod: {"metadata":{}}"#, "exceeded quota"),
    ] {
        assert_eq!(cause_alone(message), cause);
    }
}

#[test]
fn a_sealed_template_opens_as_it_was_while_the_workload_has_its_credentials() {
    for line in TELLING.trim().lines().map(|line| line.replace(r"\n", "\n")) {
        let template = json!({"env": [{"name": "A", "value": line}], "args": [line]});
        let (mut sealed, vault) = (template.clone(), Vault::of(&template));
        vault.seal(&mut sealed);
        assert!(!sealed.to_string().contains("hunter2") && !sealed::marks(&sealed.to_string()).is_empty(), "{sealed}");
        let once = sealed.clone();
        vault.seal(&mut sealed);
        assert_eq!(sealed, once);
        vault.open(&mut sealed);
        assert_eq!(sealed, template);
    }
}
