//! The sandbox's config files. They keep to ordinary, documented keys.

use std::{fs, io, path::Path};

use quick_xml::escape::escape;

use super::{Layout, Server};

pub fn write_all(
    keeper_folder: &Path,
    layout: &Layout,
    servers: &[Server],
    keeper_ports: (u16, u16),
    identity: impl Fn(&Server, &[Server]) -> String,
) -> io::Result<()> {
    write(keeper_folder, &keeper(&escape(keeper_folder.to_string_lossy()), keeper_ports))?;
    for own in servers {
        write(&own.folder, &server(layout, own, &identity(own, servers), keeper_ports.0))?;
    }
    Ok(())
}

fn write(folder: &Path, body: &str) -> io::Result<()> {
    fs::create_dir(folder)?;
    let logger = "<logger><level>warning</level><console>1</console></logger>";
    fs::write(folder.join("config.xml"), format!("<clickhouse>{logger}{body}</clickhouse>\n"))
}

fn keeper(folder: &str, (port, raft_port): (u16, u16)) -> String {
    format!(
        "<listen_host>127.0.0.1</listen_host>
        <interserver_listen_host>127.0.0.1</interserver_listen_host>
        <keeper_server>
            <server_id>1</server_id>
            <tcp_port>{port}</tcp_port>
            <snapshot_storage_path>{folder}/snapshots</snapshot_storage_path>
            <log_storage_path>{folder}/changes</log_storage_path>
            <raft_configuration>
                <server><id>1</id><hostname>127.0.0.1</hostname><port>{raft_port}</port></server>
            </raft_configuration>
        </keeper_server>"
    )
}

pub fn identity(own: &Server, all: &[Server]) -> String {
    let replica = |server: &Server| {
        format!("<replica><host>{}</host><port>{}</port></replica>", server.host, server.native)
    };
    let shard = |servers: &[Server]| {
        format!("<shard>{}</shard>", servers.iter().map(replica).collect::<String>())
    };
    let shards: String = all.chunk_by(|a, b| a.shard == b.shard).map(shard).collect();
    let Server { name, shard, .. } = own;
    format!(
        "<macros><shard>{shard}</shard><replica>{name}</replica></macros>
        <remote_servers><sandbox>{shards}</sandbox></remote_servers>"
    )
}

fn server(layout: &Layout, own: &Server, identity: &str, keeper_port: u16) -> String {
    let Server { host, http, native, interserver, .. } = own;
    let Layout { users, profiles, merge_tree, config, .. } = layout;
    let data = escape(own.data_folder().display().to_string());
    format!(
        "<path>{data}/</path>
        <user_files_path>{data}/user_files/</user_files_path>
        <listen_host>{host}</listen_host>
        <http_port>{http}</http_port>
        <tcp_port>{native}</tcp_port>
        <interserver_http_host>{host}</interserver_http_host>
        <interserver_http_port>{interserver}</interserver_http_port>
        {identity}
        <zookeeper>
            <session_timeout_ms>10000</session_timeout_ms>
            <node><host>127.0.0.1</host><port>{keeper_port}</port></node>
        </zookeeper>
        <distributed_ddl><path>/clickhouse/task_queue/ddl</path></distributed_ddl>
        <background_schedule_pool_size>16</background_schedule_pool_size>
        <merge_tree><initialization_retry_period>1</initialization_retry_period>{merge_tree}</merge_tree>
        <query_log>
            <database>system</database><table>query_log</table>
            <flush_interval_milliseconds>1000</flush_interval_milliseconds>
        </query_log>
        <part_log>
            <database>system</database><table>part_log</table>
            <flush_interval_milliseconds>1000</flush_interval_milliseconds>
        </part_log>
        <profiles>
            <default/>
            <readonly1><readonly>1</readonly></readonly1>
            <readonly2><readonly>2</readonly></readonly2>
            {profiles}
        </profiles>
        <users>
            <default>
                <password/><profile>default</profile><access_management>1</access_management>
                <networks><ip>127.0.0.0/8</ip></networks>
            </default>
            {users}
        </users>
        {config}"
    )
}
