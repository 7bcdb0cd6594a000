-- The database of a batch that release 0.1 ran on the sample market, until its budget was spent at the third row.
BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('9e0c24e6-a138-4923-b516-b4732b215bfb','batch-1',1798574609000,1798574609000,'fincopilot1');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE fincopilot1_batches (id TEXT PRIMARY KEY, touched DOUBLE PRECISION, tokens BIGINT, cost DOUBLE PRECISION);
INSERT INTO "fincopilot1_batches" VALUES('BATCH_ID',1.79857461305699491494e+09,1182,0.0);
CREATE TABLE fincopilot1_holds (id TEXT PRIMARY KEY, batch TEXT, worker TEXT, tokens BIGINT, cost DOUBLE PRECISION);
CREATE TABLE fincopilot1_turns (name TEXT PRIMARY KEY, free DOUBLE PRECISION);
CREATE TABLE fincopilot1_workers (id TEXT PRIMARY KEY, seen DOUBLE PRECISION);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('BATCH_ID-1','{"namedArgs":{},"positionalArgs":[{"batch":"BATCH_ID","submitter":"submitter-BATCH_ID","submitted":1798574609.4729872,"workflow":"ask","arguments":{},"options":{"base_url":"http://127.0.0.1:41729/v1","sample":true,"refresh":false},"max_cost":2.0,"max_tokens":2500,"timeout":null,"model_rate":null,"vendor_rate":null},"What is the market cap of ZPHM?"]}',1798574609000);
INSERT INTO "workflow_input" VALUES('BATCH_ID-2','{"namedArgs":{},"positionalArgs":[{"batch":"BATCH_ID","submitter":"submitter-BATCH_ID","submitted":1798574609.4729872,"workflow":"ask","arguments":{},"options":{"base_url":"http://127.0.0.1:41729/v1","sample":true,"refresh":false},"max_cost":2.0,"max_tokens":2500,"timeout":null,"model_rate":null,"vendor_rate":null},"What is the market cap of KSTW?"]}',1798574609000);
INSERT INTO "workflow_input" VALUES('BATCH_ID-3','{"namedArgs":{},"positionalArgs":[{"batch":"BATCH_ID","submitter":"submitter-BATCH_ID","submitted":1798574609.4729872,"workflow":"ask","arguments":{},"options":{"base_url":"http://127.0.0.1:41729/v1","sample":true,"refresh":false},"max_cost":2.0,"max_tokens":2500,"timeout":null,"model_rate":null,"vendor_rate":null},"What is the market cap of QLLS?"]}',1798574609000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('BATCH_ID-1','{"record":{"run_id":"20261229-200330-aced2c47","status":"answered","answer":"Zephyrine Motors'' market cap is $240.0 billion in the latest snapshot.\n\nThis data is from the sample market: its companies and all their figures are fictional.","subtasks":[{"id":1,"question":"What is the market cap of ZPHM?","depends_on":[],"keywords":["market cap"],"role":"","brief":"","only_tools":[],"avoid_tools":[],"reason":"","parent":null,"replaces":null,"optional":false,"tools":["equity.fundamental.metrics","equity.compare.peers","equity.profile","equity.price.quote"],"status":"done"}],"figures":[{"text":"$240.0 billion","traced":true,"source":{"kind":"cell","table":"t1","tool":"equity.fundamental.metrics","provider":"sample","row":0,"column":"market_cap"},"start":32,"end":46,"replaced":null}],"gaps":[],"usage":{"model_calls":2,"input_tokens":537,"output_tokens":53,"cost_usd":null,"seconds":2.395},"sources":[{"table":"t1","tool":"equity.fundamental.metrics","provider":"sample","subject":"ZPHM","data_date":null,"fetched_at":"2026-12-29T20:03:32.911494Z","url":null}],"error":null},"settled":true,"run":"","report":""}',NULL,1798574612000);
INSERT INTO "workflow_output" VALUES('BATCH_ID-2','{"record":{"run_id":"20261229-200333-18e3d6b3","status":"answered","answer":"Kestrelway Automotive''s market cap is $61.0 billion in the latest snapshot.\n\nThis data is from the sample market: its companies and all their figures are fictional.","subtasks":[{"id":1,"question":"What is the market cap of KSTW?","depends_on":[],"keywords":["market cap"],"role":"","brief":"","only_tools":[],"avoid_tools":[],"reason":"","parent":null,"replaces":null,"optional":false,"tools":["equity.fundamental.metrics","equity.compare.peers","equity.profile","equity.price.quote"],"status":"done"}],"figures":[{"text":"$61.0 billion","traced":true,"source":{"kind":"cell","table":"t1","tool":"equity.fundamental.metrics","provider":"sample","row":0,"column":"market_cap"},"start":38,"end":51,"replaced":null}],"gaps":[],"usage":{"model_calls":2,"input_tokens":538,"output_tokens":54,"cost_usd":null,"seconds":0.053},"sources":[{"table":"t1","tool":"equity.fundamental.metrics","provider":"sample","subject":"KSTW","data_date":null,"fetched_at":"2026-12-29T20:03:33.051032Z","url":null}],"error":null},"settled":true,"run":"","report":""}',NULL,1798574613000);
INSERT INTO "workflow_output" VALUES('BATCH_ID-3','{"record":{"run_id":"20261229-200333-0570b19f","status":"unanswered","answer":"The budget of 2,500 tokens allows no further model call. Raise it with --max-tokens.","subtasks":[],"figures":[],"gaps":["The budget of 2,500 tokens allows no further model call. Raise it with --max-tokens."],"usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0,"seconds":0.006},"sources":[],"error":null},"settled":false,"run":"","report":""}',NULL,1798574613000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('BATCH_ID-1','SUCCESS','row',NULL,NULL,NULL,NULL,NULL,NULL,'submitter-BATCH_ID',1798574609000,1798574612000,'batch-1','',NULL,NULL,1,'batch-BATCH_ID',NULL,NULL,NULL,1798574610000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798574612000,'null',NULL,NULL,0,'fincopilot1','ee090b1f-ba39-4147-9fd0-0f376c9aa234',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('BATCH_ID-2','SUCCESS','row',NULL,NULL,NULL,NULL,NULL,NULL,'submitter-BATCH_ID',1798574609000,1798574613000,'batch-1','',NULL,NULL,1,'batch-BATCH_ID',NULL,NULL,NULL,1798574613000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798574613000,'null',NULL,NULL,0,'fincopilot1','fc44124c-8be2-443c-956f-d76c05f53aa0',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('BATCH_ID-3','SUCCESS','row',NULL,NULL,NULL,NULL,NULL,NULL,'submitter-BATCH_ID',1798574609000,1798574613000,'batch-1','',NULL,NULL,1,'batch-BATCH_ID',NULL,NULL,NULL,1798574613000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798574613000,'null',NULL,NULL,0,'fincopilot1','97171613-0f1d-4cd7-ad39-b34040f3d3bf',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
