//! Every command that a verdict on a recording or a film suggests is one that the tool accepts there.

use kubectl_instance::model::value::text;

use crate::support::{Dump, Film, Recording, in_parallel, run};

/// The hint, and what is wrong with it.
fn try_hint(dump: &Dump, target: &str, controller: &[&str]) -> Option<(String, Option<String>)> {
    let status = dump.run(&[&["rollout", "status", target], controller].concat());
    let status: serde_json::Value = serde_json::from_str(&status.stdout).ok()?;
    let (_, command) = text(&status["reason"]["hint"]).split_once("kubectl instance ")?;
    let words = shlex::split(command).expect(command);
    let only_reads = command.starts_with("get") || command.starts_with("rollout status");
    let (file, dry_run) = (dump.write(), ["--dry-run"].into_iter().filter(|_| !only_reads));
    let args: Vec<_> = words.iter().map(String::as_str).chain(["--snapshot", &file]).chain(dry_run).collect();
    let output = run(&[&args, controller].concat());
    // A recording was not made with the plugin's apply, which keeps the history of KubeBlocks.
    let is_refused = matches!(output.code, 1 | 2) && !output.stderr.contains("KubeBlocks keeps no history");
    Some((command.to_owned(), is_refused.then_some(output.stderr)))
}

#[test]
fn hints_run_as_printed() {
    let (recordings, films) = (Recording::all(), Film::names());
    let recorded = in_parallel(&recordings, |recording| {
        try_hint(&recording.dump("after.yaml"), &recording.target(), &["--controller", &recording.release()])
    });
    let filmed = in_parallel(&films, |name| {
        let film = Film::open(name);
        try_hint(&film.last(), text(&film.0["target"]), &["--controller", text(&film.0["controller"])])
    });
    let tried: Vec<_> =
        recorded.into_iter().filter_map(|it| it.1).chain(filmed.into_iter().filter_map(|it| it.1)).collect();
    let faults: Vec<_> = tried.iter().filter(|(_, fault)| fault.is_some()).collect();
    assert!(tried.len() > 50 && faults.is_empty(), "of {}: {faults:#?}", tried.len());
}
