-- SPDX-License-Identifier: MIT

CREATE TABLE info (
    key TEXT NOT NULL,
    value TEXT NOT NULL
);

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    module TEXT NOT NULL,
    in_kernel INTEGER NOT NULL,
    hits INTEGER, -- calls; in a profile that has only samples, those in the function itself
    total_ns INTEGER,
    self_ns INTEGER,
    avg_ns INTEGER,
    min_ns INTEGER,
    max_ns INTEGER,
    stddev_ns INTEGER,
    p50_ns INTEGER,
    p90_ns INTEGER,
    p99_ns INTEGER,
    samples INTEGER,
    off_cpu_ns INTEGER,
    p999_ns INTEGER
);

CREATE TABLE histograms (
    function_id INTEGER NOT NULL REFERENCES functions,
    from_ns INTEGER NOT NULL, -- the shortest duration in the bucket
    calls INTEGER NOT NULL
);

CREATE TABLE call_paths (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER REFERENCES call_paths, -- NULL for a root
    function TEXT NOT NULL,
    function_id INTEGER REFERENCES functions, -- NULL for a task or a marker without a row
    in_kernel INTEGER NOT NULL,
    calls INTEGER NOT NULL, -- in a sampled profile, the samples that end here
    total_ns INTEGER NOT NULL,
    self_ns INTEGER NOT NULL
);
