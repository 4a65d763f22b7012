//! Why a command cannot go on.

/// The result of anything that can fail with a message for the user.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// The class of a problem, which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProblemKind {
    Error,
    /// The command line itself is wrong.
    Usage,
    /// A gate, a precondition or a declined question; nothing was written.
    Refused,
    /// The rollout cannot move, or its change was undone.
    Stuck,
    /// Ctrl-C or a termination signal, with no write left to make.
    Interrupted,
    /// `--timeout` ran out.
    TimedOut,
    /// Some writes landed; the same command resumes.
    PartlyWritten,
}

/// A message that names the file and line or the object and the cause, and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Error, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Usage, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Refused, message)
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

/// An API server's error without its echo of the object, which buries the cause and may hold credentials.
pub fn cause_alone(message: &str) -> String {
    const INVALID: &str = "Invalid value: ";
    const LONGEST_VALUE: usize = 64;
    let message = message.rsplit("strict decoding error: ").next().unwrap_or_default();
    // RBG adds the pod that it could not make.
    let message = message.split_once(r#", pod: {""#).map_or(message, |(cause, _)| cause);
    // A refused update of a pod ends in a diff of its spec.
    let mut rest =
        message.split_once("\n").filter(|(first, _)| first.contains("Forbidden: ")).map_or(message, |it| it.0);
    let mut cause = String::new();
    while let Some((before, after)) = rest.split_once(INVALID) {
        let (value, after) = after.split_at(echo_length(after));
        let field = before.rsplit([' ', '[']).find(|word| word.contains('.')).unwrap_or(before);
        let is_free_text = ["value", "args", "command", "annotations"].iter().any(|key| field.contains(key));
        let is_shown = value.len() <= LONGEST_VALUE && !is_free_text && !value.contains(['{', '[']);
        cause +=
            &format!("{before}{}", if is_shown { format!("{INVALID}{value}") } else { "Invalid value".to_owned() });
        rest = after;
    }
    cause + rest
}

/// A value, in JSON or Go's notation, ends at the first colon outside its quotes and brackets.
fn echo_length(text: &str) -> usize {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let ends = |each: char| {
        match each {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth -= 1,
            _ => return each == ':' && depth <= 0,
        }
        false
    };
    text.find(ends).unwrap_or(text.len())
}
