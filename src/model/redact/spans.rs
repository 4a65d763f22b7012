//! Finds the credentials in free text: scripts, configuration, logs and messages.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;

use super::names::{has_telling_word, is_no_secret, marks};

/// Stands first in a command whose program is in another field.
pub const ANY_PROGRAM: &str = "any-program";

/// Each pattern is compiled and tried only for a text that has one of its hints, in lower case.
///
/// Its first group is the credential. `WORD` is a word of a shell, and `THEN` what lies between a program and a flag.
const SHAPES: [(&str, &str); 17] = [
    ("-----begin", r"(-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]*-----|$))"),
    (
        "hf_ ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat- xox nvapi- k_live_ sk- hvs. aiza",
        r"\b((?:hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|nvapi-|[sr]k_live_|sk-|hvs\.|AIza)[\w-]{16,})",
    ),
    ("akia asia ltai eyj", r"\b((?:AKIA|ASIA|LTAI)\w{12,}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)"),
    ("hooks", r"(?:hooks\.slack\.com/services|/api/webhooks)/([\w/-]+)"),
    ("$2 $1 $5 $6 $a", r#"(\$(?:2[aby]|[156]|apr1|argon2\w+)\$[^\s'"]{12,})"#),
    ("bearer basic", r"\b(?:[Bb]earer|Basic) +([\w.~+/-]*[\dA-Z=][\w.~+/=-]*)"),
    ("authorization", r#"(?i)authorization\\?["']?[:=] *\\?["']?[a-z]+ +([^\s"'\\]+)"#),
    ("@", r#"(?:^|[\s="'])[\w.-]+:([^\s/]\S*)@(?:[\w.-]+(?:[(/\s"']|$|:\d{2,5}\b)|//)"#),
    ("identified password", r"(?i)\b(?:identified (?:with \w+ )?by|password(?:\(| +))\s*('[^']+')"),
    ("requirepass masterauth auth-pass", r"(?i)\b(?:requirepass|masterauth|auth-pass \S+) +WORD"),
    ("passw token secret api", r"(?im)^[ \t]*(?:password|passwd|token|secret|api_?key)[ \t]+(\S+)[ \t]*$"),
    ("mysql mariadb", r"\b(?:mysql|mariadb)\w*THEN-p(\S+)"),
    ("redis- valkey-", r"\b(?:redis|valkey)-(?:cli|benchmark)THEN-a +WORD"),
    ("mongo sshpass login cqlsh sqlcmd ldap", r"\b(?:mongo\w*|sshpass|login|cqlsh|sqlcmd|ldap\w+)THEN-[pPw] +WORD"),
    ("-p", r"^any-programTHEN-p(\S*[^\sa-z=.-]\S*)"),
    ("-a -p -w", r"^any-programTHEN-[apPw] +([^\s/.-]*[^\s\d/.:-]\S*)"),
    ("-u", r#"\s(?:-u|--user|--proxy-user)[ =]["']?[^\s:"']+:([^\s"']*[^\s\d"'][^\s"']*)"#),
];
static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

/// A flag, or a name with `=` or `:` after it.
static NAMES: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"([\w./-]+)(\\*["']?\]?[ \t]*(?:=>?|:)[ \t]*)|(?:^|[\s"'])(--?[A-Za-z][\w.-]*)([ \t]+)"#)
});
/// A variable or header as YAML, JSON or Go spells it.
static PAIRS: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?i)\bname\\*"?: *\\*["']?([\w./-]+)\\*["']?[\s,+-]*\\*"?value\\*"?: *"#));

/// After `token:` in a sentence, these begin the next clause.
const PROSE: &str = "a an the it its no not cannot can't could unable failed unexpected unknown invalid error get post \
    create open exec dial connection context permission access server secret configmap pod pods waiting";

fn compile(pattern: &str) -> Regex {
    let pattern = pattern.replace("WORD", r#"("[^"]+"|'[^']+'|[^\s"'-]\S*)"#).replace("THEN", r"\b[^|;&\n]*? ");
    Regex::new(&pattern).expect("the patterns are fixed, and the tests compile each")
}

/// In order, and none overlaps another.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, lower) = (Vec::new(), text.to_ascii_lowercase());
    let is_hinted = |hints: &str| hints.split(' ').any(|hint| lower.contains(hint));
    for ((_, pattern), compiled) in SHAPES.iter().zip(&COMPILED).filter(|((hints, _), _)| is_hinted(hints)) {
        let groups =
            compiled.get_or_init(|| compile(pattern)).captures_iter(text).filter_map(|captures| captures.get(1));
        found.extend(groups.map(|group| unquoted(text, group.range())));
    }
    found.extend(text.match_indices("://").filter_map(|(at, _)| login(text, at + 3)));
    found.extend(random_words(text));
    found.retain(|span| !is_no_secret(&text[span.clone()]));
    if !has_telling_word(text) {
        return merged(found);
    }
    let mut hidden_to = 0;
    for captures in NAMES.captures_iter(text) {
        let (Some(name), Some(joint)) = (captures.get(1).or(captures.get(3)), captures.get(2).or(captures.get(4)))
        else {
            continue;
        };
        if name.start() >= hidden_to && marks(name.as_str(), "x") {
            let value = named_value(text, name.range(), joint.range());
            hidden_to = value.as_ref().map_or(hidden_to, |value| value.end);
            found.extend(value);
        }
    }
    for captures in PAIRS.captures_iter(text) {
        let value = captures.get(0).map(|pair| value_at(text, pair.end(), false));
        found.extend(value.filter(|value| marks(&captures[1], &text[value.clone()])));
    }
    merged(found)
}

pub fn merged(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

fn named_value(text: &str, name: Range<usize>, joint: Range<usize>) -> Option<Range<usize>> {
    let (word, rest, joint_text) = (&text[name.clone()], &text[joint.end..], &text[joint.clone()]);
    let before = text[..name.start].trim_end_matches([' ', '\t', '-']);
    let begins_line = before.is_empty() || before.ends_with('\n');
    let is_flag = joint_text.trim().is_empty();
    let value = value_at(text, joint.end, begins_line && !is_flag && joint_text.ends_with(' '));
    let first = rest.split([' ', ':', '\n']).next().unwrap_or_default();
    let is_sentence = joint_text == ": " && PROSE.split(' ').any(|known| known.eq_ignore_ascii_case(first));
    // Such as `statefulset/auth: ...`, the image `vault/auth:2`, or the address `auth:8080`.
    let is_object = joint_text.starts_with(':') && word.split_once('/').is_some_and(|(kind, _)| !kind.contains('.'));
    let is_address = joint_text == ":"
        && (word.contains('/') || rest.starts_with('/') || !word.to_ascii_lowercase().contains("passw"))
        && !word.starts_with(|first: char| first.is_ascii_uppercase());
    let is_structure =
        rest.starts_with(['{', '[', '&']) && !rest.starts_with("[\"") || (is_flag && rest.starts_with('-'));
    (!(is_sentence || is_object || is_address || is_structure) && marks(word, &text[value.clone()])).then_some(value)
}

/// The value that starts at `start`, without its quotes.
fn value_at(text: &str, start: usize, fills_line: bool) -> Range<usize> {
    let rest = &text[start..];
    let escapes = rest.len() - rest.trim_start_matches('\\').len();
    if rest[escapes..].starts_with(['"', '\'']) {
        let (quote, inner) = rest.split_at(escapes + 1);
        let closing = inner.match_indices(quote).find(|(at, _)| !inner[..*at].ends_with('\\'));
        return start + quote.len()..start + quote.len() + closing.map_or(inner.len(), |(at, _)| at);
    }
    let starts_pair = |after: &str| {
        let name = after.trim_start_matches(|each: char| each.is_alphanumeric() || "_.-".contains(each));
        name.len() < after.len() && name.starts_with('=')
    };
    let ends = |&(at, each): &(usize, char)| {
        let after = &rest[at + each.len_utf8()..];
        let ends_word =
            after.is_empty() || after.starts_with(|next: char| next.is_whitespace() || ",]})".contains(next));
        match each {
            '\n' | '\r' => true,
            _ if fills_line => false,
            '&' | ';' | ',' => ends_word || starts_pair(after),
            '"' | '\'' => ends_word,
            _ => each.is_whitespace(),
        }
    };
    start..start + rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

/// The password of a URL whose authority starts at `start`, or its user if that stands alone.
fn login(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text[start..].split("://").next()?.split(|each: char| each.is_whitespace() || each == '"').next()?;
    let (login, host) = rest.rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.len() > 1 && port.parse::<u16>().is_ok());
    match password {
        _ if user.contains('/') || is_port || host.starts_with("sha256:") || login == "git" => None,
        "" | "x-oauth-basic" => Some(start..start + user.len()),
        _ => Some(start + user.len() + 1..start + login.len()),
    }
}

/// Words that no person would choose: both cases and digits, with few runs that could be a syllable.
fn random_words(text: &str) -> Vec<Range<usize>> {
    let is_random = |word: &str, shortest: usize, most_percent: usize| {
        let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
        let runs = word.split(|each: char| !each.is_ascii_lowercase()).map(str::len).filter(|run| *run >= 3);
        word.len() >= shortest
            && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit].into_iter().all(has)
            && runs.sum::<usize>() * 100 < word.len() * most_percent
    };
    let pieces =
        |also: &'static str| text.split(move |each: char| !each.is_ascii_alphanumeric() && !also.contains(each));
    let plain = pieces("").filter(|word| is_random(word, 20, 45));
    let base64 = pieces("+/").filter(|word| !word.starts_with('/') && is_random(word, 32, 30));
    let span = |word: &str| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    };
    plain.chain(base64).map(span).collect()
}

fn unquoted(text: &str, span: Range<usize>) -> Range<usize> {
    let value = &text[span.clone()];
    let is_quoted =
        value.len() > 2 && ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote));
    if is_quoted { span.start + 1..span.end - 1 } else { span }
}
