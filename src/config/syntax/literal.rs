//! How one name or value is spelled, and what it means.

use kdl::{KdlEntry, KdlValue};

use super::token::{FALSE_QUOTES, is_newline};

/// What may follow a backslash, and what it stands for.
const ESCAPES: [(char, char); 8] = [
    ('"', '"'),
    ('\\', '\\'),
    ('b', '\u{8}'),
    ('f', '\u{c}'),
    ('n', '\n'),
    ('r', '\r'),
    ('s', ' '),
    ('t', '\t'),
];

pub enum Spelling {
    /// The same in both versions of KDL.
    Either,
    V1,
    V2,
    /// A mistake whose repair is to [`spell`] the value.
    Mendable(&'static str),
    /// A mistake, and what to do about it.
    Wrong(String, &'static str),
}

/// `text` as a KDL string.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\') || is_newline(character) || is_hidden(character) {
            quoted.extend(character.escape_default());
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}

/// `value` in KDL v2.
pub fn spell(value: &KdlValue) -> String {
    value.as_string().map_or_else(|| value.to_string(), quote)
}

/// Whether KDL forbids `character` unless it is written as an escape.
fn is_hidden(character: char) -> bool {
    character.is_control() && !character.is_whitespace()
        || matches!(character,
            '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The value of `typed`, which is a node's or a property's name if `is_name`.
pub fn read(typed: &str, is_name: bool) -> (KdlValue, Spelling) {
    let wrong = |message, hint| (typed.into(), Spelling::Wrong(message, hint));
    if let Some(hidden) = typed.chars().find(|&character| is_hidden(character)) {
        let message = format!(
            "the invisible character {} is here",
            hidden.escape_unicode()
        );
        return wrong(message, "delete it, or write it as an escape inside quotes");
    }
    if typed.ends_with(['"', '#']) && typed.trim_start_matches(['r', '#']).starts_with('"') {
        return match string(typed) {
            Ok((text, spelling)) => (text.into(), spelling),
            Err((message, hint)) => wrong(message, hint),
        };
    }
    for (open, close) in FALSE_QUOTES {
        if let Some(rest) = typed.strip_prefix(open) {
            let message = "strings take straight double quotes";
            return match rest.strip_suffix(close) {
                Some(inside) => (inside.into(), Spelling::Mendable(message)),
                None => wrong(message.into(), r#"put a `"` at each end"#),
            };
        }
    }
    if typed.starts_with(['[', ']', '(']) {
        let message = "brackets mean nothing here".into();
        return wrong(message, r#"list values one after another: "a" "b""#);
    }
    word(typed, is_name)
}

fn word(typed: &str, is_name: bool) -> (KdlValue, Spelling) {
    const NEEDS_QUOTES: Spelling = Spelling::Mendable("this needs quotes");

    let keyword = match typed.strip_prefix('#').unwrap_or(typed) {
        "true" => Some(KdlValue::Bool(true)),
        "false" => Some(KdlValue::Bool(false)),
        "null" => Some(KdlValue::Null),
        _ => None,
    };
    let numeric = typed
        .trim_start_matches(['+', '-', '.'])
        .starts_with(|first: char| first.is_ascii_digit());
    let spelling = match keyword.filter(|_| !is_name) {
        Some(value) if typed.starts_with('#') => return (value, Spelling::V2),
        Some(value) => return (value, Spelling::V1),
        None if typed.starts_with('#') => Spelling::Wrong(
            "this is not a KDL keyword".into(),
            "write `#true` or `#false`; text needs quotes, and a comment starts with `//`",
        ),
        None if typed.contains(['/', '\\', '#', '(', ')', '[', ']']) => NEEDS_QUOTES,
        None if is_name => Spelling::Either,
        None if !numeric => Spelling::V2,
        None => match KdlEntry::parse(typed) {
            Ok(number) => return (number.value().clone(), Spelling::Either),
            Err(_) => NEEDS_QUOTES,
        },
    };
    (typed.into(), spelling)
}

type Mistake = (String, &'static str);

fn string(typed: &str) -> Result<(String, Spelling), Mistake> {
    let typed = typed.replace("\r\n", "\n").replace('\r', "\n");
    let unprefixed = typed.trim_start_matches('r');
    let quoted = unprefixed.trim_matches('#');
    let between = |quotes| quoted.strip_prefix(quotes)?.strip_suffix(quotes);
    let body = between("\"").unwrap_or_default();
    if unprefixed.len() < typed.len() {
        return Ok((body.into(), Spelling::V1));
    }
    let raw = quoted.len() < typed.len();
    if let Some(block) = between(r#"""""#) {
        let text = dedent(block)?;
        let text = if raw { text } else { unescape(&text)?.0 };
        return Ok((text, Spelling::V2));
    }
    if raw {
        return Ok((body.into(), Spelling::V2));
    }
    unescape(body)
}

/// The lines of a `"""` string, without the indentation of its closing quotes.
fn dedent(block: &str) -> Result<String, Mistake> {
    let lines: Vec<_> = block.split('\n').collect();
    let is_blank = |line: &str| line.trim().is_empty();
    match lines[..] {
        [opening, ref lines @ .., indent] if is_blank(opening) && is_blank(indent) => lines
            .iter()
            .map(|line| is_blank(line).then_some("").or(line.strip_prefix(indent)))
            .collect::<Option<Vec<_>>>()
            .map(|lines| lines.join("\n"))
            .ok_or((
                "a line of this string is indented less than its closing quotes".into(),
                r#"start every line with the same spaces or tabs as the closing `"""`"#,
            )),
        _ => Err((
            r#"text cannot share a line with `"""`"#.into(),
            "put the text on lines of its own, between the opening and closing quotes",
        )),
    }
}

fn unescape(body: &str) -> Result<(String, Spelling), Mistake> {
    let (mut plain, mut spelling) = (String::with_capacity(body.len()), Spelling::Either);
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            if character == '\n' {
                spelling = Spelling::V1;
            }
            plain.push(character);
            continue;
        }
        match characters.next() {
            Some(code) if let Some(&(_, meant)) = ESCAPES.iter().find(|it| it.0 == code) => {
                plain.push(meant);
            }
            Some('/') => {
                spelling = Spelling::V1;
                plain.push('/');
            }
            Some('u') if let Some((named, rest)) = code_point(characters.as_str()) => {
                plain.push(named);
                characters = rest.chars();
            }
            Some(space) if space.is_whitespace() => {
                characters = characters.as_str().trim_start().chars();
            }
            code => {
                return Err((
                    format!("`\\{}` is not an escape", code.unwrap_or(' ')),
                    r##"double the backslash, or use a raw string: #"C:\dir"#"##,
                ));
            }
        }
    }
    Ok((plain, spelling))
}

/// The character that a leading `{1b}` names, and the text after it.
fn code_point(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.strip_prefix('{')?.split_once('}')?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}
