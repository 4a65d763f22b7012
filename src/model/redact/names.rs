//! The names that mark a value as a credential.

const ANYWHERE: &str = "PASSWORD PASSWD PASSPHRASE PASSCODE SECRET CREDENTIAL AUTHORIZATION COOKIE";
const ENDINGS: &str = "TOKEN TOKENS KEY KEYS PASS PWD AUTH DSN CREDS";
const WORDS: &str = "PW PIN SIG SIGNATURE SALT PEPPER BEARER JWT PSK PAT SAS SK OTP SESSIONID";
/// As the last word, these name something about a credential.
const ABOUT: &str = "FILE FILEPATH PATH DIR NAME NAMES NAMESPACE REF ENABLED TYPE MODE METHOD PLUGIN POLICY PROVIDER \
    MECHANISM ALGORITHM ENCRYPTION FORMAT LENGTH SIZE TTL TIMEOUT SECONDS INTERVAL HOST PORT URL ENDPOINT USER \
    USERNAME REVISION";
/// Beside one of these, a number is a count.
const COUNTING: &str = "MAX MIN NUM PER LIMIT COUNT BUDGET TOKENS KEYS ID";
/// Beside one of these, a long hexadecimal value is a digest.
const DIGESTS: &str = "SHA HASH COMMIT REVISION CHECKSUM DIGEST VERSION ID UID UUID REF TAG MD";
const SWITCHES: &str = "TRUE FALSE YES NO ON OFF NONE NULL NIL ENABLED DISABLED";

/// Whether `value` is a credential, given the name beside it.
pub fn marks(name: &str, value: &str) -> bool {
    if name.is_empty() || is_no_secret(value) {
        return false;
    }
    let words = words(name);
    let has = |list: &str| words.iter().any(|word| is_among(list, word));
    if !is_telling(&words) {
        let is_variable = name.bytes().all(|each| !each.is_ascii_lowercase());
        return is_variable && value.len() >= 32 && value.bytes().all(|each| each.is_ascii_hexdigit()) && !has(DIGESTS);
    }
    let is_about = words.last().is_some_and(|last| is_among(ABOUT, last));
    !(is_about || (has(COUNTING) && value.len() < 10 && value.parse::<f64>().is_ok()))
}

/// Kubernetes' own fields that sound like a credential, and name a label or an entry of another object.
pub fn is_reference(parent: &str, key: &str) -> bool {
    match key {
        "key" => parent.ends_with("Ref") || is_among("tolerations matchExpressions matchFields items", parent),
        _ => is_among("topologyKey orderedKey matchLabelKeys mismatchLabelKeys imagePullSecrets", key),
    }
}

pub fn has_telling_word(text: &str) -> bool {
    is_telling(&words(text))
}

fn is_telling(words: &[String]) -> bool {
    let tells = |word: &String| {
        ANYWHERE.split(' ').any(|part| word.contains(part))
            || (ENDINGS.split(' ').any(|end| word.ends_with(end)) && word != "BYPASS")
            || is_among(WORDS, word)
    };
    words.iter().any(tells)
}

/// A switch, a reference to a variable, or what stands in for a credential.
pub fn is_no_secret(value: &str) -> bool {
    let variable = value.strip_prefix('$').map(|rest| rest.trim_start_matches(['(', '{']).trim_end_matches([')', '}']));
    let is_variable = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && name.bytes().all(|each| each.is_ascii_uppercase() || each.is_ascii_digit() || each == b'_')
    };
    value.is_empty()
        || value.starts_with("(hidden")
        || variable.is_some_and(is_variable)
        || SWITCHES.split(' ').any(|switch| switch.eq_ignore_ascii_case(value))
}

/// `accessKeyID` is ACCESS, KEY and ID.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut was_lower) = (String::new(), false);
    for each in name.chars() {
        if was_lower && each.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if each.is_ascii_alphabetic() { each.to_ascii_uppercase() } else { ' ' });
        was_lower = each.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}
