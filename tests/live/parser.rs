//! The SQL parser against the server's own, on statements that are rewritten and broken at random.

use chtriage::harness::{Layout, parse, statements};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::Lab;

const SAMPLES: &[&str] = &[
    "SYSTEM STOP MERGES app . t",
    "SYSTEM START TTL MERGES ON CLUSTER c app . t",
    "SYSTEM SYNC REPLICA app . t STRICT",
    "SYSTEM RESTART REPLICA t",
    "ALTER TABLE app . t ON CLUSTER c ADD COLUMN c Int8 DEFAULT 1 , MODIFY SETTING always_fetch_merged_part = 1",
    "ALTER TABLE t UPDATE a = 1 , b = 'x;y' WHERE c IN ( 1 , 2 ) SETTINGS mutations_sync = 2",
    "ALTER TABLE t MODIFY COLUMN a Nullable ( String ) , DROP COLUMN IF EXISTS b , RENAME COLUMN c TO d",
    "ALTER TABLE t MODIFY TTL d + 1 TO DISK 'cold' , d + 2 DELETE WHERE a = 0",
    "ALTER TABLE t DROP PARTITION 202601 , RESET SETTING max_replicated_merges_in_queue",
    "ALTER TABLE t COMMENT COLUMN a $$it's$$ , MATERIALIZE INDEX i",
    "DELETE FROM app . t WHERE a = 'it''s'",
    "TRUNCATE TABLE IF EXISTS app . t ON CLUSTER c",
    "DROP TABLE IF EXISTS app . t SYNC",
    "DETACH TABLE t PERMANENTLY",
    "ATTACH TABLE app . t",
    "RENAME TABLE a TO b , c TO a",
    "EXCHANGE TABLES app . a AND app . b ON CLUSTER c",
    "OPTIMIZE TABLE t FINAL DEDUPLICATE",
    "CREATE TABLE IF NOT EXISTS app . t ( a Int8 ) ENGINE = ReplicatedMergeTree ORDER BY a SETTINGS max_replicated_merges_in_queue = 0",
    "CREATE MATERIALIZED VIEW v TO app . t AS SELECT a FROM s",
    "INSERT INTO app . t SELECT 1",
    "SET alter_sync = 2",
];
const GAPS: [&str; 6] = [" ", "\n", "\t ", " /* ; ' /* */ */ ", " -- it's; \n", "\r\n"];

fn pick<T: Copy>(random: &mut TestRng, all: &[T]) -> T {
    all[random.random_range(0..all.len())]
}

/// The same statement, as somebody else would write it.
fn respelt(random: &mut TestRng, sample: &str) -> String {
    let mut text = String::new();
    for word in sample.split(' ') {
        let is_keyword = word.chars().all(|c| c.is_ascii_uppercase());
        text += &match word {
            "t" | "app" => pick(random, &["_", "`_`", "\"_\""]).replace('_', word),
            _ if is_keyword && random.random_bool(0.5) => word.to_lowercase(),
            _ => word.into(),
        };
        text += pick(random, &GAPS);
    }
    text
}

/// What chtriage acts on. The server spells expressions its own way, so they are left out.
fn meaning(text: &str) -> Option<String> {
    let [(_, only)] = &statements(text)[..] else { return None };
    let intent = parse(only).ok()?;
    let commands: Vec<_> = intent.commands.iter().map(|own| (own.waits_as, own.impact)).collect();
    Some(format!("{:?}", (intent.deed, intent.table, intent.cluster, intent.is_lenient, commands)))
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_reads_a_statement_as_the_server_does_or_not_at_all() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let formatted = async |text: &str| {
        let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        lab.sql(0, &format!("SELECT ifNull(formatQueryOrNull(unhex('{hex}')), '')")).await
    };
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    for _ in 0..crate::rounds("CHTRIAGE_TEST_STATEMENTS", 300) {
        let sample = pick(&mut random, SAMPLES);
        let sound = respelt(&mut random, sample);
        assert!(meaning(&sound).is_some(), "{sound}");
        assert_eq!(meaning(&sound), meaning(&formatted(&sound).await), "{sound}");

        let mut words: Vec<_> = sample.split(' ').collect();
        let (at, next) =
            (random.random_range(0..words.len()), format!("\n{}", pick(&mut random, SAMPLES)));
        let is_misshapen = match random.random_range(0..3) {
            0 => words.remove(at).is_empty(),
            1 => {
                words.insert(at, pick(&mut random, &["'", "`", "/*", "(", ")", "{{ x }}", "${x}"]));
                true
            }
            _ => {
                words.push(&next);
                true
            }
        };
        let broken = words.join(" ");
        match (formatted(&broken).await.as_str(), meaning(&broken)) {
            ("", ours) => assert!(!is_misshapen || ours.is_none(), "passed: {broken}"),
            (theirs, ours) => {
                assert!(ours.is_none() || ours == meaning(theirs), "misread: {broken}")
            }
        }
    }
}
