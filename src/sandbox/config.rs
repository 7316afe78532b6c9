//! The sandbox's config files. They keep to ordinary, documented keys.

use std::{fs, io, path::Path};

use quick_xml::escape::escape;

use super::{Layout, Server};

pub fn write_all(
    root: &Path,
    layout: &Layout,
    servers: &[Server],
    keeper_ports: (u16, u16),
) -> io::Result<()> {
    let write = |name: &str, body: &dyn Fn(&str) -> String| {
        let folder = root.join(name);
        fs::create_dir(&folder)?;
        let logger = "<logger><level>warning</level><console>1</console></logger>";
        fs::write(
            folder.join("config.xml"),
            format!(
                "<clickhouse>{logger}{}</clickhouse>\n",
                body(&escape(folder.to_string_lossy()))
            ),
        )
    };
    write("keeper", &|folder| keeper(folder, keeper_ports))?;
    servers.iter().try_for_each(|own| {
        write(&own.name, &|folder| server(folder, layout, own, servers, keeper_ports.0))
    })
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

fn server(folder: &str, layout: &Layout, own: &Server, all: &[Server], keeper_port: u16) -> String {
    let replica = |server: &Server| {
        format!("<replica><host>{}</host><port>{}</port></replica>", server.host, server.native)
    };
    let shard = |servers: &[Server]| {
        format!("<shard>{}</shard>", servers.iter().map(replica).collect::<String>())
    };
    let shards: String = all.chunk_by(|a, b| a.shard == b.shard).map(shard).collect();
    let (Server { name, shard, host, http, native, interserver }, Layout { users, merge_tree, .. }) =
        (own, layout);
    format!(
        "<path>{folder}/data/</path>
        <listen_host>{host}</listen_host>
        <http_port>{http}</http_port>
        <tcp_port>{native}</tcp_port>
        <interserver_http_host>{host}</interserver_http_host>
        <interserver_http_port>{interserver}</interserver_http_port>
        <macros><shard>{shard}</shard><replica>{name}</replica></macros>
        <remote_servers><sandbox>{shards}</sandbox></remote_servers>
        <zookeeper>
            <session_timeout_ms>10000</session_timeout_ms>
            <node><host>127.0.0.1</host><port>{keeper_port}</port></node>
        </zookeeper>
        <background_schedule_pool_size>16</background_schedule_pool_size>
        <merge_tree><initialization_retry_period>1</initialization_retry_period>{merge_tree}</merge_tree>
        <query_log>
            <database>system</database><table>query_log</table>
            <flush_interval_milliseconds>1000</flush_interval_milliseconds>
        </query_log>
        <profiles>
            <default/>
            <readonly1><readonly>1</readonly></readonly1>
            <readonly2><readonly>2</readonly></readonly2>
        </profiles>
        <users>
            <default>
                <password/><profile>default</profile><access_management>1</access_management>
                <networks><ip>127.0.0.0/8</ip></networks>
            </default>
            {users}
        </users>"
    )
}
