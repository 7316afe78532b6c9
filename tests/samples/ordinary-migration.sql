-- +goose Up
CREATE DATABASE IF NOT EXISTS shop ON CLUSTER sandbox;
CREATE TABLE shop.orders ON CLUSTER sandbox (id UInt64, at DateTime, total UInt32)
ENGINE = ReplicatedMergeTree('/orders/{shard}', '{replica}') PARTITION BY toYYYYMM(at) ORDER BY id;
INSERT INTO shop.orders VALUES (1, now(), 10), (2, now(), 20);
ALTER TABLE shop.orders ON CLUSTER sandbox ADD COLUMN IF NOT EXISTS note String DEFAULT '';
ALTER TABLE shop.orders ON CLUSTER sandbox MODIFY COLUMN total UInt64 SETTINGS alter_sync = 2;
ALTER TABLE shop.orders ON CLUSTER sandbox ADD INDEX by_total total TYPE minmax;
ALTER TABLE shop.orders MATERIALIZE INDEX by_total;
CREATE VIEW shop.large ON CLUSTER sandbox AS SELECT * FROM shop.orders WHERE total > 15;
CREATE TABLE shop.next ON CLUSTER sandbox AS shop.orders ENGINE = ReplicatedMergeTree('/next/{shard}', '{replica}') ORDER BY (at, id);
INSERT INTO shop.next SELECT * FROM shop.orders;
SYSTEM SYNC REPLICA ON CLUSTER sandbox shop.next;
EXCHANGE TABLES shop.orders AND shop.next ON CLUSTER sandbox;
DROP TABLE IF EXISTS shop.next ON CLUSTER sandbox SYNC;
-- +goose Down
DROP TABLE shop.never_made;
