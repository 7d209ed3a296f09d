use proptest::prelude::*;

use super::*;
use crate::config::Layer;

fn read(text: &str) -> (Vec<Node>, Problems) {
    let mut problems = Problems::default();
    let nodes = parse(Source::new("test.kdl", Layer::User, text), &mut problems);
    (nodes, problems)
}

/// The nodes on one line, with every value in brackets.
fn outline(nodes: &[Node]) -> String {
    let one = |node: &Node| {
        let args = node.args.iter().map(|arg| format!("[{}]", arg.text()));
        let properties = node.properties.iter();
        let properties =
            properties.map(|(key, value)| format!("{}=[{}]", key.text(), value.text()));
        let block = node
            .children
            .iter()
            .map(|block| format!("{{{}}}", outline(block)));
        let parts = [node.name().to_owned()].into_iter().chain(args);
        parts
            .chain(properties)
            .chain(block)
            .collect::<Vec<_>>()
            .join(" ")
    };
    nodes.iter().map(one).collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn meaning(text: &str) -> String {
    let (nodes, problems) = read(text);
    assert_eq!(problems.errors, [], "in {text:?}");
    outline(&nodes)
}

/// The first error's line, token and message.
#[track_caller]
fn complaint(text: &str) -> (usize, String, String) {
    let error = read(text).1.first().expect_err(text);
    assert!(error.hint.is_some(), "no fix for {text:?}");
    let excerpt = &error.excerpts[0];
    (
        excerpt.line,
        excerpt.text[excerpt.token.clone()].into(),
        error.message,
    )
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "a \"x\" \\\n  k=#true {\n    b \"\"\"\n      one\n\n       two\n      \"\"\"\n}\n";
    let saved = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean
            .replace('\n', " \n")
            .replace("one ", "one")
            .replace("two ", "two"),
        clean.replace("    ", "\t"),
        clean.replace("a \"", "a\u{a0}\""),
        clean.trim_end().into(),
    ];
    for text in [clean.into()].into_iter().chain(saved) {
        assert_eq!(
            meaning(&text),
            "a [x] k=[true] {b [one\n\n two]}",
            "{text:?}"
        );
    }
}

#[test]
fn numbers_keep_their_spelling() {
    assert_eq!(
        meaning("a 0755 1.10 1_000 0x1F 1e3 +7"),
        "a [0755] [1.10] [1_000] [0x1F] [1e3] [+7]"
    );
}

#[test]
fn a_file_in_kdl_v1_is_read() {
    let v1 = "a r\"C:\\x\" r#\"say \"hi\"\"# \"x\\/y\" \"one\r\ntwo\" on=true { b false }";
    assert_eq!(
        meaning(v1),
        "a [C:\\x] [say \"hi\"] [x/y] [one\ntwo] on=[true] {b [false]}"
    );
}

#[test]
fn in_a_mixed_file_the_error_points_at_the_v1_token() {
    let text = "agent pi\nmounts {\n  \"x\" writable=true\n}";
    let (line, token, _) = complaint(text);
    assert_eq!((line, token.as_str()), (3, "true"));
    assert!(
        read(text).1.errors[0]
            .hint
            .as_ref()
            .unwrap()
            .contains("#true")
    );
}

#[test]
fn comments_of_every_kind_are_left_out() {
    let text = "// a\n/- b 'x' { c }\nd /* e /* f */ */ 1 /-2 /-k=3 /-{ g } { h } // i\n/-\nj";
    assert_eq!(meaning(text), "d [1] {h}");
}

#[test]
fn mistakes_are_shown_at_their_token() {
    for (text, line, token, message) in [
        (
            "a\nb 'x y'",
            2,
            "'x y'",
            "strings take straight double quotes",
        ),
        ("a “x”", 1, "“x”", "strings take straight double quotes"),
        ("a target=/x", 1, "/x", "this needs quotes"),
        (
            "URL https://x.test/a",
            1,
            "https://x.test/a",
            "this needs quotes",
        ),
        ("a memory=8g", 1, "8g", "this needs quotes"),
        ("COLOR #fff", 1, "#fff", "this is not a KDL keyword"),
        ("a\r\n# note", 2, "#", "`#` does not start a comment"),
        (
            "env { A=\"x\" }",
            1,
            "=",
            "a name takes its value without `=`",
        ),
        ("a \"x\", \"y\"", 1, ",", "values take no commas"),
        ("a x, y", 1, ",", "values take no commas"),
        (
            "a \"C:\\Users\"",
            1,
            "\"C:\\Users\"",
            "`\\U` is not an escape",
        ),
        ("a \"x\nb \"y\"\n", 1, "\"", "this string is never closed"),
        (
            "a \"say \"hi\"\"",
            1,
            "hi",
            "this touches the value before it",
        ),
        ("a {\n b {\n}", 1, "{", "this `{` is never closed"),
        ("a\n}", 2, "}", "this `}` closes nothing"),
        ("a\n{\n}", 2, "{", "this block belongs to no node"),
        (
            "a { b } c",
            1,
            "c",
            "nothing can follow a block on its line",
        ),
        ("\u{feff}a /* b", 1, "/*", "this comment is never closed"),
        (
            "a \"\u{202e}\"",
            1,
            "\"\u{202e}\"",
            "the invisible character \\u{202e} is here",
        ),
    ] {
        assert_eq!(
            complaint(text),
            (line, token.into(), message.into()),
            "{text:?}"
        );
    }
}

#[test]
fn reading_goes_on_after_a_mistake_and_the_repairs_mend_it() {
    let text = "\u{feff}# note\r\na 'x', /y k=true // kept\r\nb { C = \"d\" }\r\n";
    let (nodes, problems) = read(text);
    assert_eq!(problems.errors.len(), 5);
    let repaired = problems.repaired("test.kdl", text);
    assert_eq!(
        repaired,
        "\u{feff}// note\r\na \"x\" \"/y\" k=#true // kept\r\nb { C \"d\" }\r\n"
    );
    assert_eq!(meaning(&repaired), outline(&nodes));
}

#[test]
fn an_assignment_of_nothing_is_not_mended_into_a_forwarded_variable() {
    assert_eq!(read("env { TOKEN= }").1.repairs, []);
}

#[test]
fn what_would_crash_or_stall_the_kdl_crate_is_refused() {
    let inside_a_string = format!("a \"\"\"\nx {}\n  \"\"\"", "a /-{".repeat(5000));
    for text in [
        "a {".repeat(1300),
        "/*".repeat(5000),
        "}".repeat(60_000),
        "a /-{".repeat(20),
        "a )".repeat(20_000),
        "/-".repeat(30_000),
        inside_a_string,
    ] {
        let errors = read(&text).1.errors;
        assert!((1..=100).contains(&errors.len()), "{}", &text[..20]);
        assert!(
            errors
                .iter()
                .all(|error| error.excerpts[0].text.len() <= 400)
        );
    }
}

#[test]
fn valid_files_that_would_crash_or_stall_the_kdl_crate_are_read() {
    assert_eq!(meaning(&format!("/*{}*/ a", "* ".repeat(30_000))), "a");
    assert_eq!(
        meaning(&format!("{}{}", "a /-{".repeat(8), "}".repeat(8))),
        "a"
    );
}

#[test]
fn the_limits_are_64_kib_and_eight_blocks() {
    let nested = |depth| "a {".repeat(depth) + &"}".repeat(depth);
    assert!(read(&nested(8)).1.errors.is_empty());
    assert_eq!(
        complaint(&nested(9)).2,
        "blocks are nested more than 8 deep"
    );
    assert_eq!(meaning(&" ".repeat(MAX_BYTES)), "");
    let error = read(&" ".repeat(MAX_BYTES + 1)).1.first().unwrap_err();
    assert_eq!(error.message, "test.kdl is larger than 64 KiB");
}

/// Pieces of KDL, right and wrong, in any order.
fn soup() -> impl Strategy<Value = String> {
    let pieces = r##"a|r|é|0|1.5|-|.|true|#true|#|"x"|"|"""|#"|"#|'|“|\|\n|\u{41}|{|}|;|=|,|(|/|//|/*|*/|/-"##;
    let spaces = [
        " ", " ", " ", " ", "\n", "\n", "\r\n", "\t", "\0", "\u{feff}", "\u{2028}",
    ];
    let pieces: Vec<_> = pieces.split('|').chain(spaces).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::property::seeded(4000))]

    #[test]
    fn every_error_is_the_guards_and_has_a_place_and_a_fix(text in soup()) {
        let (_, problems) = read(&text);
        for error in &problems.errors {
            prop_assert!(error.hint.is_some(), "{error:?}");
            let excerpt = &error.excerpts[0];
            prop_assert!(excerpt.text.get(excerpt.token.clone()).is_some());
        }
    }

    #[test]
    fn what_the_guard_and_the_kdl_crate_both_accept_means_the_same(text in soup()) {
        fn strings(document: &KdlDocument) -> Vec<String> {
            let of_node = |node: &KdlNode| {
                let args = node.entries().iter().filter(|entry| entry.name().is_none());
                let args = args.filter_map(|entry| entry.value().as_string());
                let own = [node.name().value()].into_iter().chain(args).map(String::from);
                own.chain(node.children().into_iter().flat_map(strings)).collect::<Vec<_>>()
            };
            document.nodes().iter().flat_map(of_node).collect()
        }
        let source = Arc::new(Source::new("test.kdl", Layer::User, &*text));
        let mut problems = Problems::default();
        let copy = guard::check(&source, &mut problems);
        if let (Ok(copy), Ok(direct), []) = (copy, KdlDocument::parse_v2(&text), &problems.errors[..]) {
            prop_assert_eq!(strings(&KdlDocument::parse_v2(&copy.text)?), strings(&direct));
        }
    }

    #[test]
    fn any_text_survives_quoting(text in prop::collection::vec(any::<char>(), 0..12)) {
        let text = String::from_iter(text);
        prop_assert_eq!(meaning(&format!("a {}", quote(&text))), format!("a [{text}]"));
    }
}
