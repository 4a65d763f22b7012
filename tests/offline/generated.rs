//! `completions/`, `man/` and the list of codes follow from the source. `UPDATE=1` writes them anew.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap_mangen::Man;
use kubectl_instance::cli;
use kubectl_instance::model::Reason;
use kubectl_instance::model::value::text;
use serde_json::json;

use crate::support::{is_updating, run};

const COMPLETIONS: [(&str, &str); 5] = [
    ("bash", "kubectl-instance.bash"),
    ("zsh", "_kubectl-instance"),
    ("fish", "kubectl-instance.fish"),
    ("powershell", "_kubectl-instance.ps1"),
    ("kubectl", "kubectl_complete-instance"),
];

/// The folder must hold exactly these files.
fn check_folder(name: &str, wanted: &BTreeMap<String, String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    let read = || -> BTreeMap<_, _> {
        let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        entries
            .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
            .collect()
    };
    if is_updating() {
        read()
            .keys()
            .filter(|file| !wanted.contains_key(*file))
            .for_each(|file| fs::remove_file(folder.join(file)).unwrap());
        wanted.iter().for_each(|(file, text)| fs::write(folder.join(file), text).unwrap());
    }
    let found = read();
    let stale = found.keys().chain(wanted.keys()).find(|file| found.get(*file) != wanted.get(*file));
    assert_eq!(stale, None, "{name}/ is stale; run: UPDATE=1 cargo test --test offline generated");
}

#[test]
fn completions_are_current() {
    let script = |(shell, file): (&str, &str)| (file.to_owned(), run(&["completion", shell]).expect_code(0).stdout);
    check_folder("completions", &COMPLETIONS.map(script).into());
}

#[test]
fn man_pages_are_current() {
    let mut root = cli::command_in_brief();
    root.build();
    let mut pages = BTreeMap::new();
    add_pages(&root, "kubectl-instance", &mut pages);
    check_folder("man", &pages);
}

#[test]
fn the_list_of_codes_is_current() {
    let mut page =
        "# Codes\n\nEach reason, assumption and warning in [JSON](scripting.md#json) has one of these codes, which \
        means the same in every\nsystem. A code is listed where it is most often met. Later releases add more.\n"
            .to_owned();
    for (heading, reasons) in Reason::ALL {
        page += &format!("\n## {heading}\n\n| Code | Meaning |\n| --- | --- |\n");
        page.extend(reasons.iter().map(|(code, meaning)| format!("| `{}` | {meaning} |\n", text(&json!(code)))));
    }
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/codes.md");
    if is_updating() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "run: UPDATE=1 cargo test --test offline generated");
}

fn add_pages(command: &clap::Command, name: &str, pages: &mut BTreeMap<String, String>) {
    pages.insert(format!("{name}.1"), page(command, name));
    for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
        add_pages(below, &format!("{name}-{}", below.get_name()), pages);
    }
}

/// clap_mangen would run the examples together as prose, so they get a section of their own.
fn page(command: &clap::Command, name: &str) -> String {
    let after = command.get_after_long_help().or(command.get_after_help()).map(ToString::to_string).unwrap_or_default();
    let bare = command.clone().display_name(name).after_help(None).after_long_help(None);
    let source = concat!("kubectl-instance ", env!("CARGO_PKG_VERSION"));
    let mut roff = Vec::new();
    Man::new(bare).title(name.to_uppercase()).source(source).manual("kubectl instance").render(&mut roff).unwrap();
    let line = |line: &str| match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
        Some(heading) => format!(".SH \"{}\"\n.nf\n", heading.to_uppercase()),
        None => format!("\\&{}\n", line.trim_start().replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq")),
    };
    String::from_utf8(roff).unwrap() + &after.lines().map(line).collect::<String>()
}
