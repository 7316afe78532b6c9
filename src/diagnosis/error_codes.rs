//! What the errors that operators meet most often mean, and what to do next.

use crate::model::{
    ServerError, TableName, code,
    text::{brief, error_code},
};

const CHECK_THE_PART: &str = "Run CHECK TABLE with PART and the part's name, on this replica only. A replicated table then sets \
    the damaged copy aside and fetches a peer's. Never detach it: that removes it from every replica.";

/// The code, its name, its meaning and the next step.
#[rustfmt::skip]
pub const KNOWN_ERRORS: &[(u32, &str, &str, &str)] = &[
    (6, "CANNOT_PARSE_TEXT", "a value does not fit its column's type",
        "Correct the value that the error quotes, or parse it with an OrNull function."),
    (8, "THERE_IS_NO_COLUMN", "the data lacks a column that the statement needs",
        "Compare the columns of the statement, the table and its views."),
    (10, "NOT_FOUND_COLUMN_IN_BLOCK", "a part or a view lacks a column",
        "Look for a column that was renamed or dropped while a view, an index or a mutation still uses it."),
    (16, "NO_SUCH_COLUMN_IN_TABLE", "the statement names a column that the table lacks",
        "Check whether a migration has run on this node."),
    (20, "NUMBER_OF_COLUMNS_DOESNT_MATCH", "the statement has more or fewer columns than the table",
        "Name the columns in the INSERT."),
    (26, "CANNOT_PARSE_QUOTED_STRING", "the data is not in the format that it is read as",
        "Correct the row that the error quotes."),
    (27, "CANNOT_PARSE_INPUT_ASSERTION_FAILED", "the data is not in the format that it is read as",
        "Correct the row that the error quotes, or allow some errors with input_format_allow_errors_num."),
    (33, "CANNOT_READ_ALL_DATA", "a file or a request ends too early",
        "If it names a part, that copy is damaged: see check-part. Otherwise look at the client's connection."),
    (36, "BAD_ARGUMENTS", "the server does not accept an argument",
        "Correct what the error names."),
    (38, "CANNOT_PARSE_DATE", "a value is not a date",
        "Correct the value that the error quotes."),
    (40, "CHECKSUM_DOESNT_MATCH", "data on disk, or from another replica, is damaged or differs",
        CHECK_THE_PART),
    (41, "CANNOT_PARSE_DATETIME", "a value is not a time",
        "Correct the value, or set date_time_input_format = 'best_effort'."),
    (43, "ILLEGAL_TYPE_OF_ARGUMENT", "a function got a type that it does not take",
        "Look for a column whose type was changed under a view or a default expression."),
    (47, "UNKNOWN_IDENTIFIER", "a statement or view names a column that does not exist",
        "Check whether a migration has run on this node, and update the view."),
    (49, "LOGICAL_ERROR", "the server has hit a bug of its own",
        "Search ClickHouse's issues for the message, and keep the server's log."),
    (53, "TYPE_MISMATCH", "a value's type does not fit its column",
        "Compare the types in the statement, the table and its views."),
    (57, "TABLE_ALREADY_EXISTS", "the table exists already",
        "Compare it with what the statement would create. If they are alike, leave the statement out."),
    (60, "UNKNOWN_TABLE", "a table does not exist",
        "If it is detached or did not load, ATTACH it and read that error. Otherwise create it, or update what names it."),
    (70, "CANNOT_CONVERT_TYPE", "a value cannot be converted to its column's type",
        "Compare the types in the statement, the table and its views."),
    (72, "CANNOT_PARSE_NUMBER", "a value is not a number",
        "Correct the value that the error quotes, or parse it with an OrNull function."),
    (76, "CANNOT_OPEN_FILE", "the server cannot open a file",
        "Check the file's owner, and the server's limit on open files."),
    (81, "UNKNOWN_DATABASE", "a database does not exist on this node",
        "Create it here, or correct the name."),
    (107, "FILE_DOESNT_EXIST", "a file is missing",
        "If it belongs to a part, that copy is damaged: see check-part. Look for whatever removed it."),
    (117, "INCORRECT_DATA", "the data is not valid in its format",
        "Correct the row that the error quotes."),
    (122, "INCOMPATIBLE_COLUMNS", "the table's columns differ from those in Keeper",
        "Create the table with the columns that its other replicas have."),
    (153, "ILLEGAL_DIVISION", "an expression divides by zero",
        "Guard it, for example with intDivOrZero."),
    (158, "TOO_MANY_ROWS", "a limit on rows was passed",
        "Raise the limit that the error names, or narrow the statement."),
    (159, "TIMEOUT_EXCEEDED", "the statement ran out of time",
        "Find what it waited for. An ON CLUSTER task still runs after its client has given up."),
    (164, "READONLY", "the login may not write",
        "Use a login without readonly."),
    (202, "TOO_MANY_SIMULTANEOUS_QUERIES", "every query slot is taken",
        "End the queries that hold the slots, or raise the limit that the error names."),
    (209, "SOCKET_TIMEOUT", "another server did not answer in time",
        "Check that server and the network."),
    (210, "NETWORK_ERROR", "a connection to another server failed",
        "Check that server and the network."),
    (226, "NO_FILE_IN_DATA_PART", "a part lacks one of its files",
        CHECK_THE_PART),
    (231, "TOO_MANY_UNEXPECTED_DATA_PARTS", "the parts on disk differ too much from what the server expects",
        "Read the error for the limit that was passed before you force a start."),
    (241, "MEMORY_LIMIT_EXCEEDED", "there is not enough memory",
        "Give the server more, or make the work smaller. For a merge, lower merge_max_block_size or vertical_merge_algorithm_min_rows_to_activate."),
    (242, "TABLE_IS_READ_ONLY", "the replica is read-only",
        "Check its connection to Keeper."),
    (243, "NOT_ENOUGH_SPACE", "the disk is full",
        "Free some space or add some."),
    (246, "CORRUPTED_DATA", "data on disk is damaged",
        CHECK_THE_PART),
    (252, "TOO_MANY_PARTS", "there are too many parts, or one INSERT spans too many partitions",
        "Insert larger batches into fewer partitions. The error names the limit."),
    (253, "REPLICA_ALREADY_EXISTS", "Keeper still has a replica of this name",
        "After a DROP without SYNC it stays for 8 minutes (see system.dropped_tables). Otherwise create-missing-table or drop-replica removes it."),
    (279, "ALL_CONNECTION_TRIES_FAILED", "no replica of the target can be reached",
        "Check the target's servers, and their addresses in remote_servers."),
    (285, "TOO_FEW_LIVE_REPLICAS", "fewer replicas are up than insert_quorum asks for",
        "Bring a replica back, or lower insert_quorum."),
    (286, "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE", "an earlier insert has not reached its quorum",
        "Find why the other replicas do not fetch its part."),
    (319, "UNKNOWN_STATUS_OF_INSERT", "the insert may or may not have been written",
        "Check Keeper and the other replicas. Look for its rows before you send it again."),
    (341, "UNFINISHED", "a mutation or ALTER did not finish on every replica",
        "Look at system.mutations, and for a replica that is not active."),
    (342, "METADATA_MISMATCH", "the table's definition differs from that in Keeper",
        "Create the table as its other replicas have it."),
    (349, "CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN", "a NULL goes into a column that is not Nullable",
        "Use ifNull, or make the column Nullable."),
    (359, "TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT", "the table or partition is too large to drop by accident",
        "If it is meant, send it with max_table_size_to_drop or max_partition_size_to_drop = 0."),
    (395, "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", "a throwIf in a statement, view or default has fired",
        "Correct the rows that it rejects."),
    (469, "VIOLATED_CONSTRAINT", "a row breaks a CONSTRAINT of the table",
        "Correct the row that the error quotes."),
    (473, "DEADLOCK_AVOIDED", "it could not lock the table in time",
        "Find the statement that holds the table."),
    (497, "ACCESS_DENIED", "the user lacks a grant",
        "Give the grant that the error names."),
    (499, "S3_ERROR", "the object store refused or failed",
        "Check its address, the credentials and the bucket."),
    (516, "AUTHENTICATION_FAILED", "a login was refused",
        "Check the user and password, also those in remote_servers."),
    (517, "CANNOT_ASSIGN_ALTER", "an earlier ALTER has not reached this replica",
        "Wait for the earlier ALTER, then send this one again."),
    (574, "DISTRIBUTED_TOO_MANY_PENDING_BYTES", "the Distributed table has too much unsent data",
        "Find why it cannot send."),
    (691, "UNKNOWN_ELEMENT_OF_ENUM", "a value is not in its column's Enum",
        "Add it to the Enum on every node."),
    (692, "TOO_MANY_MUTATIONS", "the table has too many unfinished mutations",
        "Find why the oldest does not finish."),
    (999, "KEEPER_EXCEPTION", "Keeper refused, or cannot be reached",
        "Check Keeper's quorum, and this node's connection to it."),
];

fn known(code: u32) -> Option<&'static (u32, &'static str, &'static str, &'static str)> {
    KNOWN_ERRORS.iter().find(|known| known.0 == code)
}

/// The code of the error at the bottom of one that wraps others.
pub fn innermost(error: &ServerError) -> u32 {
    // A Distributed table takes a server that lacks its table for one that it cannot reach.
    if error.code == code::ALL_CONNECTION_TRIES_FAILED
        && error.message.contains("There is no table")
    {
        return code::UNKNOWN_TABLE;
    }
    let codes = error.message.rmatch_indices("Code: ");
    let mut codes = codes.filter_map(|(at, _)| error_code(&error.message[at..]));
    codes.find(|&code| known(code).is_some()).unwrap_or(error.code)
}

/// Whether it comes of a disk, a store, another server or a bug, and so of no client's mistake.
pub fn is_of_the_surroundings(error: &ServerError) -> bool {
    const CODES: [u32; 22] = [
        49, 74, 75, 76, 94, 198, 209, 241, 243, 252, 279, 285, 425, 439, 499, 500, 519, 530, 614,
        665, 999, 1001,
    ];
    CODES.contains(&innermost(error)) || is_damage(error)
}

/// Whether bytes that were read are not those that were written. Only a part that it names makes that sure.
pub fn is_damage(error: &ServerError) -> bool {
    const CODES: [u32; 13] = [32, 33, 39, 40, 74, 107, 128, 131, 226, 246, 271, 432, 740];
    CODES.contains(&error.code) || CODES.contains(&innermost(error))
}

/// Whether its message has this name as a whole word.
pub fn names(error: &ServerError, table: &TableName) -> bool {
    if !error.message.contains(&*table.table) {
        return false;
    }
    let (text, name) =
        (error.message.replace('`', ""), format!("{}.{}", table.database, table.table));
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(&name).any(|(at, _)| {
        !text[..at].ends_with(is_in_a_name) && !text[at + name.len()..].starts_with(is_in_a_name)
    })
}

/// In plain words, or else in the server's own.
pub fn meaning(error: &ServerError) -> String {
    known(innermost(error)).map_or_else(
        || brief(&error.message, 100),
        |(_, name, meaning, _)| format!("{meaning} ({name})"),
    )
}

pub fn next_step(code: u32) -> String {
    known(code)
        .map_or("Fix what the error names. The server's log has its stack trace.", |known| known.3)
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(code: u32, message: &str) -> ServerError {
        ServerError { code, message: message.into(), ..ServerError::default() }
    }

    #[test]
    fn a_wrapped_error_is_explained_by_its_innermost_cause() {
        let tries = |log| {
            meaning(&error(279, &format!("Code: 279. All connection tries failed. Log: {log}")))
        };
        assert!(tries("There is no table `a`.`t` on server: b:9000").contains("UNKNOWN_TABLE"));
        assert!(
            tries("Code: 516. default: Authentication failed").contains("AUTHENTICATION_FAILED")
        );
        assert!(tries("").contains("ALL_CONNECTION_TRIES_FAILED"));
    }

    #[test]
    fn a_name_counts_only_as_a_whole() {
        let table = TableName::new("a", "t");
        assert!(names(&error(60, "There is no table `a`.`t`."), &table));
        assert!(!names(&error(60, "Table a.t_all and data.t do not exist"), &table));
    }
}
