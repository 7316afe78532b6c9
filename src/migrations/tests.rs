use proptest::prelude::*;

use super::*;

/// What is pending offline in a folder of these files.
fn pending(files: &[(&str, &str)]) -> Result<(Vec<String>, Account)> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let (pieces, account) = Migrations::read(&[folder.path().into()])?.pending(None, false, &[])?;
    let code = |piece: &Piece| {
        piece.text.lines().filter(|line| !line.starts_with("--")).collect::<String>()
    };
    Ok((pieces.iter().map(code).filter(|code| !code.is_empty()).collect(), account))
}

fn order(files: &[(&str, &str)]) -> String {
    pending(files).unwrap().0.concat()
}

fn pieces_of(text: &str, variables: &[&str]) -> (Vec<(usize, String)>, Account) {
    let mut migrations = Migrations::default();
    migrations.add_text("m.sql", text);
    let variables: Vec<_> = variables.iter().map(|one| one.parse().unwrap()).collect();
    let (pieces, account) = migrations.pending(None, false, &variables).unwrap();
    (pieces.into_iter().map(|piece| (piece.line, piece.text.trim_end().into())).collect(), account)
}

#[test]
fn each_runner_has_its_own_order() {
    let migrate = [
        ("10_b.up.sql", "b"),
        ("2_a.up.sql", "a"),
        ("2_a.down.sql", "x"),
        ("dump.sql", "x"),
        ("old/1_c.up.sql", "x"),
    ];
    assert_eq!(order(&migrate), "ab");
    let goose =
        [("10_b.sql", "-- +goose Up\nb\n-- +goose Down\nx"), ("2_a.sql", "-- +goose up\na")];
    assert_eq!(order(&goose), "ab");
    let dbmate = [
        ("10_a.sql", "-- migrate:up\na\n-- migrate:down\nx"),
        ("2_b.sql", "-- migrate:up\nb"),
        ("schema.sql", "x"),
    ];
    assert_eq!(order(&dbmate), "ab");
    assert_eq!(order(&[("10_a.sql", "a"), ("2_b.sql", "b"), ("atlas.sum", "")]), "ab");
    assert_eq!(
        order(&[("10_b.sql", "b"), ("2_a.sql", "a"), ("seed.sql", "c"), (".#2_a.sql", "x")]),
        "abc"
    );
    let flyway = [
        ("R__a.sql", "d"),
        ("V10__c.sql", "c"),
        ("2026/V2_1__b.sql", "b"),
        ("V2__a.sql", "a"),
        ("U2__a.sql", "x"),
    ];
    assert_eq!(order(&flyway), "abcd");
}

#[test]
fn an_empty_database_starts_at_the_last_checkpoint() {
    assert_eq!(
        order(&[("V1__a.sql", "x"), ("V2__a.sql", "x"), ("B2__a.sql", "a"), ("V3__b.sql", "b")]),
        "ab"
    );
    let atlas = [
        ("1_a.sql", "x"),
        ("2_a.sql", "-- atlas:checkpoint\n\na"),
        ("3_b.sql", "b"),
        ("atlas.sum", ""),
    ];
    assert_eq!(order(&atlas), "ab");
}

#[test]
fn a_changelog_gives_the_order_and_owns_up_to_what_is_not_sql() {
    let changelog = r#"<databaseChangeLog><property name="db" value="a"/><include file="z.sql"/>
        <!-- <include file="gone.sql"/> --><includeAll path="more/"/><include file="log.xml"/></databaseChangeLog>"#;
    let files = [
        ("log.xml", changelog),
        ("z.sql", "${db}"),
        ("more/1.sql", "b"),
        ("more/2.sql", "c"),
        ("unused.sql", "x"),
    ];
    let (texts, account) = pending(&files).unwrap();
    assert_eq!((texts.concat().as_str(), account.remarks.len()), ("abc", 0));

    let inline = "<databaseChangeLog>\n<changeSet id='1'/></databaseChangeLog>";
    let remarks = pending(&[("log.xml", inline)]).unwrap().1.remarks;
    assert_eq!((remarks[0].line, remarks[0].concern.outlook), (2, Outlook::Unknown));
}

#[test]
fn a_folder_that_no_runner_would_take_is_refused() {
    let error = |files| pending(files).err().unwrap().to_string();
    assert!(error(&[("README.md", ""), ("1_a.down.sql", "")]).contains("no .sql file"));
    assert!(error(&[("one/1_a.up.sql", ""), ("two/1_a.up.sql", "")]).contains("name one of"));
    assert!(
        error(&[("log.xml", "<databaseChangeLog><include file='no.sql'/>")]).contains("`no.sql`")
    );
    let blocks = |files| pending(files).unwrap().1.remarks.len();
    assert_eq!(blocks(&[("01_a.up.sql", ""), ("1_b.up.sql", "")]), 1);
    assert_eq!(blocks(&[("1_a.sql", ""), ("1_b.sql", "")]), 0);
}

#[test]
fn markers_end_statements_and_lines_keep_their_numbers() {
    let expected = |a: usize, b: usize| vec![(a, "a".to_string()), (b, "b".to_string())];
    for marker in [
        "--migration:split",
        "--bun:split",
        "--> statement-breakpoint",
        "--changeset me:2",
        "-- +goose StatementEnd",
    ] {
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(
                pieces_of(&["\u{feff}a", marker, "b"].join(end), &[]).0,
                expected(1, 3),
                "{marker}"
            );
        }
    }
    assert_eq!(pieces_of("a--> statement-breakpoint\nb", &[]).0, expected(1, 2));
    let liquibase = "--changeset me:1 endDelimiter:GO\na\nGO\nb\n--ignoreLines:1\nx\n--changeset me:2 ignore:true\nx";
    assert_eq!(pieces_of(liquibase, &[]).0, expected(2, 4));
    for comment in ["-- changeset of May", "-- migration: split it later", "-- down"] {
        assert_eq!(pieces_of(&format!("a\n{comment}\nb"), &[]).0.len(), 1, "{comment}");
    }
}

#[test]
fn placeholders_are_filled_and_what_is_the_servers_is_left_alone() {
    let given = ["DB=app", "cluster=x", "ON=", "id=7"];
    let text = "${DB} $DB {{ DB }} {{.DB}} {DB} ?DB '${DB}' ${NO:-d} ${DB:-d} ${cluster}{ON}";
    let (pieces, account) = pieces_of(text, &given);
    assert_eq!(pieces[0].1, "app app app app app app 'app' d app x");
    assert!(account.unfilled.is_empty());

    let own = "'{cluster}' '/t/{shard}' {id:UInt8} a ?id : c '$1 $HOME ?Q' {'k': {'l': 1}} -- it's ${GONE}\n/* {{ X }} */";
    let (pieces, account) = pieces_of(own, &given);
    assert_eq!((pieces[0].1.as_str(), account.unfilled.len()), (own, 0));

    for placeholder in ["${A}", "'${A}'", "{{a}}", "{A}", "?A", "$A", "{{ if .A }}", "{% if a %}"] {
        let lines: Vec<_> = pieces_of(&format!("a\nb {placeholder}"), &given)
            .1
            .unfilled
            .iter()
            .map(|(one, _)| one.line)
            .collect();
        assert_eq!(lines, [2], "{placeholder}");
    }
}

#[test]
fn too_many_statements_are_refused_and_as_many_semicolons_in_data_are_not() {
    let judge = |text: String| {
        let mut migrations = Migrations::default();
        migrations.add_text("m.sql", &text);
        migrations.pending(None, false, &[]).map(|(pieces, _)| pieces.len())
    };
    let many = "a;".repeat(MOST_STATEMENTS + 1);
    assert_eq!(judge(format!("SELECT '{many}'")).unwrap(), 1);
    assert!(judge(many).unwrap_err().to_string().contains("limit of 100000 statements"));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn text_without_values_or_markers_passes_unchanged(text in r#"a[a-cA'"`$?{}%:;/*\\é \n]{0,40}z"#) {
        prop_assert_eq!(pieces_of(&text, &[]).0, [(1, text)]);
    }
}
