//! Commands to suggest. Pasted into a shell, each reaches the same cluster and namespace as the same user.

use std::fmt;
use std::sync::OnceLock;

use super::{Object, ObjectRef};

/// Like the command line that they come from, these hold for the whole process.
static CONNECTION: OnceLock<Vec<String>> = OnceLock::new();

/// Makes every command carry these flags, each followed by its value but for the last. They must hold no credential.
pub fn carry(flags: Vec<String>) {
    CONNECTION.get_or_init(|| flags);
}

#[derive(Debug, Clone)]
pub struct Command {
    words: Vec<String>,
    /// Empty for none.
    namespace: String,
    /// False where the cluster and the user that were chosen may not exist.
    connects: bool,
}

/// `verb` is a fixed text such as `describe pod`.
pub fn kubectl(verb: &str, namespace: &str) -> Command {
    Command { words: verb.split(' ').map(str::to_owned).collect(), namespace: namespace.to_owned(), connects: true }
}

/// A command that only reads the kubeconfig.
pub fn on_kubeconfig(verb: &str) -> Command {
    Command { connects: false, ..kubectl(verb, "") }
}

/// One of this plugin's commands, on one target.
pub fn plugin(verb: &str, target: &ObjectRef) -> Command {
    kubectl(&format!("instance {verb}"), &target.namespace).arg(target)
}

pub fn on(verb: &str, object: &Object) -> Command {
    plugin(verb, &object.reference())
}

pub fn restart(object: &Object, instance: &str) -> Command {
    on("rollout restart", object).flag("--instance", instance)
}

impl Command {
    #[must_use]
    pub fn arg(mut self, word: impl fmt::Display) -> Self {
        self.words.push(word.to_string());
        self
    }

    #[must_use]
    pub fn flag(self, name: &str, value: impl fmt::Display) -> Self {
        self.arg(name).arg(value)
    }

    /// Narrows it to a role or component, if there is one. Both flags take either.
    #[must_use]
    pub fn part(self, part: Option<&str>) -> Self {
        let is_group =
            self.words.iter().any(|word| word.starts_with("rolebasedgroup") || word.starts_with("roleinstance"));
        match part {
            Some(part) => self.flag(if is_group { "--role" } else { "--component" }, part),
            None => self,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let namespace = ["-n", &self.namespace].into_iter().filter(|_| !self.namespace.is_empty());
        let flags = CONNECTION.get().map_or(&[][..], Vec::as_slice).chunks(2);
        let carried = flags.filter(|flag| self.connects || flag[0] == "--kubeconfig").flatten().map(String::as_str);
        out.write_str("kubectl")?;
        let (names, own) = self.words.split_at(self.words.iter().take_while(|word| !word.starts_with('-')).count());
        let [names, own] = [names, own].map(|words| words.iter().map(String::as_str));
        for word in names.chain(namespace).chain(own).chain(carried) {
            // A word with a NUL in it cannot be passed to any program.
            write!(out, " {}", shlex::try_quote(word).unwrap_or("''".into()))?;
        }
        Ok(())
    }
}

impl From<Command> for String {
    fn from(command: Command) -> Self {
        command.to_string()
    }
}
