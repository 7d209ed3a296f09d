//! How one name or value is spelled, and its plain KDL v2 form.

use kdl::KdlEntry;

use super::token::{FALSE_QUOTES, is_newline};

pub enum Spelling {
    /// The same in both versions of KDL.
    Either,
    V1,
    V2,
    /// A mistake whose repair is the plain form.
    Mendable(&'static str),
    /// A mistake, and what to do about it.
    Wrong(String, &'static str),
}

/// `text` as a KDL string.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        push_escaped(&mut quoted, character);
    }
    quoted + "\""
}

fn push_escaped(text: &mut String, character: char) {
    if matches!(character, '"' | '\\') || is_newline(character) || is_hidden(character) {
        text.extend(character.escape_default());
    } else {
        text.push(character);
    }
}

/// Whether KDL forbids `character` unless it is written as an escape.
fn is_hidden(character: char) -> bool {
    character.is_control() && !character.is_whitespace()
        || matches!(character,
            '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The plain form of `typed`, which is a node's or a property's name if `is_name`.
pub fn plain(typed: &str, is_name: bool) -> (String, Spelling) {
    let wrong = |message, hint| (quote(typed), Spelling::Wrong(message, hint));
    if let Some(hidden) = typed.chars().find(|&character| is_hidden(character)) {
        let message = format!(
            "the invisible character {} is here",
            hidden.escape_unicode()
        );
        return wrong(message, "delete it, or write it as an escape inside quotes");
    }
    if typed.ends_with(['"', '#']) && typed.trim_start_matches(['r', '#']).starts_with('"') {
        return string(typed).unwrap_or_else(|(message, hint)| wrong(message, hint));
    }
    for (open, close) in FALSE_QUOTES {
        if let Some(rest) = typed.strip_prefix(open) {
            let message = "strings take straight double quotes";
            return match rest.strip_suffix(close) {
                Some(inside) => (quote(inside), Spelling::Mendable(message)),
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

fn word(typed: &str, is_name: bool) -> (String, Spelling) {
    let numeric = typed
        .trim_start_matches(['+', '-', '.'])
        .starts_with(|first: char| first.is_ascii_digit());
    let needs_quotes = || (quote(typed), Spelling::Mendable("this needs quotes"));
    match typed {
        "true" | "false" | "null" if !is_name => (format!("#{typed}"), Spelling::V1),
        "#true" | "#false" | "#null" if !is_name => (typed.into(), Spelling::V2),
        _ if typed.starts_with('#') => {
            let hint =
                "write `#true` or `#false`; text needs quotes, and a comment starts with `//`";
            (
                quote(typed),
                Spelling::Wrong("this is not a KDL keyword".into(), hint),
            )
        }
        _ if typed.contains(['/', '\\', '#', '(', ')', '[', ']']) => needs_quotes(),
        _ if is_name => (quote(typed), Spelling::Either),
        _ if !numeric => (quote(typed), Spelling::V2),
        _ if KdlEntry::parse(typed).is_ok() => (typed.into(), Spelling::Either),
        _ => needs_quotes(),
    }
}

type Mistake = (String, &'static str);

fn string(typed: &str) -> Result<(String, Spelling), Mistake> {
    let typed = typed.replace("\r\n", "\n").replace('\r', "\n");
    let unprefixed = typed.trim_start_matches('r');
    let quoted = unprefixed.trim_matches('#');
    let between = |quotes| quoted.strip_prefix(quotes)?.strip_suffix(quotes);
    let body = between("\"").unwrap_or_default();
    if unprefixed.len() < typed.len() {
        return Ok((quote(body), Spelling::V1));
    }
    let raw = quoted.len() < typed.len();
    if let Some(block) = between(r#"""""#) {
        let text = dedent(block)?;
        let plain = if raw { quote(&text) } else { escapes(&text)?.0 };
        return Ok((plain, Spelling::V2));
    }
    if raw {
        return Ok((quote(body), Spelling::V2));
    }
    escapes(body)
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

/// Checks the escapes in `body`, and quotes it on one line.
fn escapes(body: &str) -> Result<(String, Spelling), Mistake> {
    let (mut plain, mut spelling) = (String::from('"'), Spelling::Either);
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            if character == '\n' {
                spelling = Spelling::V1;
            }
            push_escaped(&mut plain, character);
            continue;
        }
        match characters.next() {
            Some(code @ ('"' | '\\' | 'b' | 'f' | 'n' | 'r' | 's' | 't')) => {
                plain.extend(['\\', code]);
            }
            Some('/') => {
                spelling = Spelling::V1;
                plain.push('/');
            }
            Some('u') if let Some((named, rest)) = code_point(characters.as_str()) => {
                push_escaped(&mut plain, named);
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
    Ok((plain + "\"", spelling))
}

/// The character that a leading `{1b}` names, and the text after it.
fn code_point(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.strip_prefix('{')?.split_once('}')?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}
