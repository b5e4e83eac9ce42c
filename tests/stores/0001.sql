-- A database as revision 0001 wrote it, from the example project's stand-in. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE approvals (
	number INTEGER NOT NULL, 
	head VARCHAR NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (number, head)
);
CREATE TABLE attempts (
	id INTEGER NOT NULL, 
	run_id INTEGER, 
	name VARCHAR NOT NULL, 
	imported VARCHAR, 
	created DOUBLE NOT NULL, 
	spec VARCHAR NOT NULL, 
	target VARCHAR NOT NULL, 
	host VARCHAR NOT NULL, 
	job VARCHAR, 
	profile VARCHAR, 
	series VARCHAR NOT NULL, 
	conditions JSON NOT NULL, 
	source_key VARCHAR NOT NULL, 
	kernel_free_key VARCHAR NOT NULL, 
	outcome VARCHAR NOT NULL, 
	whole BOOLEAN NOT NULL, 
	stopped_against INTEGER, 
	result_json JSON NOT NULL, 
	samples JSON, 
	record VARCHAR, 
	PRIMARY KEY (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id), 
	FOREIGN KEY(stopped_against) REFERENCES attempts (id), 
	CONSTRAINT one_attempt_per_name UNIQUE (run_id, name)
);
INSERT INTO "attempts" VALUES(1,1,'001-build',NULL,1.79890224785224366182e+09,'main+197','strix','local',NULL,NULL,'e708a6030daaa454cae5433ad7d0cc7b','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py"}','40f679ffc8f4357d4566ddf99921da65','','failed',0,NULL,'{"step": "build", "outcome": "failed", "reason": "the build exited with 1", "excerpt": "engine-kernels: compiling 4 kernels for target 0 (strix-hip)\nkernels/strix-hip/common/embed.cu: In function \u2018embed\u2019:\nkernels/strix-hip/common/embed.cu:8:18: error: implicit declaration of function \u2018__float2bfloat16_rn\u2019; did you mean \u2018__float2bfloat16\u2019? [-Werror=implicit-function-declaration]\n    8 |         out[i] = __float2bfloat16_rn(in[i] * SCALE);\n      |                  ^~~~~~~~~~~~~~~~~~~\n      |                  __float2bfloat16\nkernels/strix-hip/common/embed.cu:8:18: error: incompatible types when assigning to type \u2018__nv_bfloat16\u2019 {aka \u2018standin_bfloat16\u2019} from type \u2018int\u2019\ncc1: some warnings being treated as errors\nKernel compilation failed:\n  cc failed for kernels/strix-hip/common/embed.cu", "notes": [], "retry": false, "started": 1798902247.8522437, "seconds": 0.08070479300022271, "uptime": 6835.061305271, "key": "675a8d2c0958a83efa81e8aa76674bc2", "objects_key": null, "reused_attempt": null, "reused_by": null, "copied_from": null, "identity": {"toolchain": "cc 1"}, "hardware": {}, "throttled": false, "artifacts": {}, "diagnostics": [{"file": "kernels/strix-hip/common/embed.cu", "line": 8, "message": "implicit declaration of function \u2018__float2bfloat16_rn\u2019", "excerpt": "kernels/strix-hip/common/embed.cu:8:18: error: implicit declaration of function \u2018__float2bfloat16_rn\u2019\n    8 |         out[i] = __float2bfloat16_rn(in[i] * SCALE);\n      |                  ^~~~~~~~~~~~~~~~~~~"}], "metrics": {}, "subsets": {}, "total": null, "stopped": null, "faults": {}, "cases": {}, "failed_tests": [], "run_id": null}',NULL,NULL);
INSERT INTO "attempts" VALUES(2,2,'001-build',NULL,1.79890224865858387942e+09,'main+197+204','strix','local',NULL,NULL,'e708a6030daaa454cae5433ad7d0cc7b','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py"}','1ca77787bb354bb654cc8ac427ed428a','','measured',1,NULL,'{"step": "build", "outcome": "measured", "reason": "", "excerpt": "", "notes": [], "retry": false, "started": 1798902248.6585839, "seconds": 0.11466421100067237, "uptime": 6835.867646031, "key": "2c9c9ea25baad7d3f6043f5177f94d0d", "objects_key": null, "reused_attempt": null, "reused_by": null, "copied_from": null, "identity": {"toolchain": "cc 1"}, "hardware": {}, "throttled": false, "artifacts": {"target/release/libkernels.so": "ac08cd553be176c76a16c9d25ad681c25a1bf1ef26e1a34d92aaff3dc95cb7d2", "target/release/spark": "76d5161923c4a2829afcd1654babcde406c37d8e67723a663b112ab8b4b16dda"}, "diagnostics": [], "metrics": {}, "subsets": {}, "total": null, "stopped": null, "faults": {}, "cases": {}, "failed_tests": [], "run_id": null}',NULL,NULL);
INSERT INTO "attempts" VALUES(3,2,'002-gate.agentic-webserver@s19',NULL,1.79890224877734661106e+09,'main+197+204','strix','local','agentic-webserver','s19','f443f40f49c85d374785fb5fe85003d2','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py", "job.kind": "atlas", "job.benchmark": "agentic-webserver", "job.params.iterations": "50", "job.params.wall_budget_s": "100000", "job.binary": "target/release/spark", "profile.model": "stand-in/27b", "profile.serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\""}','5117ff7b8f689fa0307c64f735e7fbe2','63338879e17c37b78642e475413869f0','measured',1,NULL,'{"step": "gate.agentic-webserver@s19", "outcome": "measured", "reason": "", "excerpt": "", "notes": [], "retry": false, "started": 1798902248.7773466, "seconds": 0.23332948999996006, "uptime": 6835.986401568, "key": "3c2e4b02114c6aee0a80a2f5a9a82bdb", "objects_key": "d2c1d4252a6dd8972b90070f96bb9f88", "reused_attempt": null, "reused_by": null, "copied_from": null, "identity": {"toolchain": "cc 1"}, "hardware": {}, "throttled": false, "artifacts": {"target/release/libkernels.so": "ac08cd553be176c76a16c9d25ad681c25a1bf1ef26e1a34d92aaff3dc95cb7d2", "target/release/spark": "76d5161923c4a2829afcd1654babcde406c37d8e67723a663b112ab8b4b16dda"}, "diagnostics": [], "metrics": {"iterations": 50.0, "webserver_ok": 50.0, "followed_directions": 50.0, "step:wrote_project": 50.0, "step:wrote_tests": 50.0, "step:ran_tests": 50.0, "step:ran_server": 50.0, "step:curled": 50.0, "step:tore_down": 50.0, "sum_wall_s": 4875.0, "sum_agent_wall_s": 4675.0, "sum_turns": 250.0, "sum_tool_calls": 300.0, "sum_completion_tokens": 75000.0, "s_per_turn": 18.7, "decode_tps": 16.0427807486631}, "subsets": {}, "total": null, "stopped": null, "faults": {"error": 0, "panic": 0, "illegal_address": 0, "watchdog": 0, "other": 0, "loop_watchdog": 0}, "cases": {}, "failed_tests": [], "run_id": "run-1798902248934351129"}',NULL,'{
  "schema": 1,
  "run_id": "run-1798902248934351129",
  "recorded_at": 1798902248,
  "benchmark_id": "agentic-webserver",
  "benchmark_name": "Agentic Webserver Test (stand-in)",
  "target_url": "http://127.0.0.1:24535",
  "target_model": "stand-in/27b",
  "params": {
    "build_timeout_s": "600",
    "command_timeout_s": "180",
    "iterations": "50",
    "max_tokens": "8192",
    "max_turns": "40",
    "request_timeout_s": "900",
    "s_per_turn_budget": "0",
    "serve_timeout_s": "30",
    "wall_budget_s": "100000"
  },
  "source": "cli",
  "atlas_version": "0.0.0-stand-in",
  "frame": {
    "status": "Completed",
    "phase": "done",
    "progress": [
      50,
      50
    ],
    "metrics": {
      "iterations": 50.0,
      "webserver_ok": 50.0,
      "followed_directions": 50.0,
      "step:wrote_project": 50.0,
      "step:wrote_tests": 50.0,
      "step:ran_tests": 50.0,
      "step:ran_server": 50.0,
      "step:curled": 50.0,
      "step:tore_down": 50.0,
      "sum_wall_s": 4875.0,
      "sum_agent_wall_s": 4675.0,
      "sum_turns": 250.0,
      "sum_tool_calls": 300.0,
      "sum_completion_tokens": 75000.0,
      "s_per_turn": 18.7,
      "decode_tps": 16.0427807486631
    },
    "verdict": {
      "kind": "Pass",
      "reason": "50/50 web servers, wall 4875s of 100000s, 18.7 s/turn"
    },
    "summary": [
      {
        "label": "iterations",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "webserver_ok",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "followed_directions",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:wrote_project",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:wrote_tests",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:ran_tests",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:ran_server",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:curled",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "step:tore_down",
        "value": "50",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "sum_wall_s",
        "value": "4875",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "sum_agent_wall_s",
        "value": "4675",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "sum_turns",
        "value": "250",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "sum_tool_calls",
        "value": "300",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "sum_completion_tokens",
        "value": "75000",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "s_per_turn",
        "value": "18.7",
        "unit": "",
        "style": "Neutral"
      },
      {
        "label": "decode_tps",
        "value": "16.0428",
        "unit": "",
        "style": "Neutral"
      }
    ],
    "table": {
      "title": "Iterations",
      "columns": [
        {
          "title": "Run",
          "align": "Left",
          "width": 3
        },
        {
          "title": "wall s",
          "align": "Left",
          "width": 6
        },
        {
          "title": "ws_ok",
          "align": "Left",
          "width": 5
        },
        {
          "title": "steps",
          "align": "Left",
          "width": 5
        },
        {
          "title": "turns",
          "align": "Left",
          "width": 5
        },
        {
          "title": "tools",
          "align": "Left",
          "width": 5
        },
        {
          "title": "note",
          "align": "Left",
          "width": 4
        }
      ],
      "rows": [
        [
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "2",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "3",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "4",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "6",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "7",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "8",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "9",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "10",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "11",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "12",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "13",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "14",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "15",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "16",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "17",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "18",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "19",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "20",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "21",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "22",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "23",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "24",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "25",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "26",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "27",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "28",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "29",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "30",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "31",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "32",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "33",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "34",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "35",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "36",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "37",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "38",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "39",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "40",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "41",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "42",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "43",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "44",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "45",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "46",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "47",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "48",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "49",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ],
        [
          {
            "text": "50",
            "style": "Neutral"
          },
          {
            "text": "97.5",
            "style": "Neutral"
          },
          {
            "text": "pass",
            "style": "Neutral"
          },
          {
            "text": "6/6",
            "style": "Neutral"
          },
          {
            "text": "5",
            "style": "Neutral"
          },
          {
            "text": "1",
            "style": "Neutral"
          },
          {
            "text": "",
            "style": "Neutral"
          }
        ]
      ]
    },
    "log": [
      {
        "level": "Info",
        "text": "measured on a stand-in"
      }
    ],
    "elapsed": {
      "secs": 0,
      "nanos": 18173784
    }
  }
}
');
CREATE TABLE cells (
	id INTEGER NOT NULL, 
	gate_id INTEGER, 
	run_id INTEGER, 
	role VARCHAR NOT NULL, 
	step VARCHAR NOT NULL, 
	position INTEGER NOT NULL, 
	target VARCHAR NOT NULL, 
	job VARCHAR, 
	profile VARCHAR, 
	spec VARCHAR NOT NULL, 
	base VARCHAR NOT NULL, 
	"commit" VARCHAR NOT NULL, 
	tree VARCHAR NOT NULL, 
	series VARCHAR NOT NULL, 
	conditions JSON NOT NULL, 
	rules JSON NOT NULL, 
	source_key VARCHAR NOT NULL, 
	kernel_free_key VARCHAR NOT NULL, 
	"key" VARCHAR, 
	attempt_id INTEGER, 
	reused_by VARCHAR, 
	skipped VARCHAR, 
	hardware JSON, 
	diagnostics JSON NOT NULL, 
	reference_id INTEGER, 
	reference_cell_id INTEGER, 
	reference_facts JSON NOT NULL, 
	drift JSON NOT NULL, 
	status VARCHAR, 
	PRIMARY KEY (id), 
	FOREIGN KEY(attempt_id) REFERENCES attempts (id), 
	FOREIGN KEY(gate_id) REFERENCES gates (id), 
	FOREIGN KEY(reference_cell_id) REFERENCES cells (id), 
	FOREIGN KEY(reference_id) REFERENCES attempts (id), 
	FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO "cells" VALUES(1,1,1,'candidate','build',0,'strix',NULL,NULL,'main+197','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','30e4330d7a56595cf4d1ed39876fc47f68b5ddaf','03c72a664b7580323c998cf3386045b5ebd42442','e708a6030daaa454cae5433ad7d0cc7b','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py"}','{}','40f679ffc8f4357d4566ddf99921da65','','675a8d2c0958a83efa81e8aa76674bc2',1,NULL,NULL,NULL,'[{"file": "kernels/gb10/common/embed.cu", "line": 8, "message": "implicit declaration of function \u2018__float2bfloat16_rn\u2019", "excerpt": "kernels/strix-hip/common/embed.cu:8:18: error: implicit declaration of function \u2018__float2bfloat16_rn\u2019\n    8 |         out[i] = __float2bfloat16_rn(in[i] * SCALE);\n      |                  ^~~~~~~~~~~~~~~~~~~", "via": "kernels/strix-hip/common/embed.cu", "pr": null, "commit": "bfafb0da4b Round embeddings to nearest, explicitly (#195)", "located": true}]',NULL,NULL,'{}','[]','fail');
INSERT INTO "cells" VALUES(2,1,1,'candidate','gate.agentic-webserver@s19',1,'strix','agentic-webserver','s19','main+197','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','30e4330d7a56595cf4d1ed39876fc47f68b5ddaf','03c72a664b7580323c998cf3386045b5ebd42442','f443f40f49c85d374785fb5fe85003d2','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py", "job.kind": "atlas", "job.benchmark": "agentic-webserver", "job.params.iterations": "50", "job.params.wall_budget_s": "100000", "job.binary": "target/release/spark", "profile.model": "stand-in/27b", "profile.serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\""}','{"kind": "atlas", "expect": {"iterations": {"equals": 50.0}, "webserver_ok": {"min": 50.0}, "followed_directions": {"min": 50.0}, "s_per_turn": {"max_rise": "15%", "same_host": true}}, "cases": {}, "model": "stand-in/27b", "draw": null}','68ce8c6d158cca210d65ed69fa933c4d','63338879e17c37b78642e475413869f0',NULL,NULL,NULL,'strix does not build',NULL,'[]',NULL,NULL,'{}','[]','skipped');
INSERT INTO "cells" VALUES(3,2,2,'candidate','build',0,'strix',NULL,NULL,'main+197+204','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','122b3d720e8c54d2bf88518d9371dfb3b5b94f19','c1d63f03d7c8fc6dc2a6567e47dc504c6535d264','e708a6030daaa454cae5433ad7d0cc7b','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py"}','{}','1ca77787bb354bb654cc8ac427ed428a','','2c9c9ea25baad7d3f6043f5177f94d0d',2,NULL,NULL,NULL,'[]',NULL,NULL,'{}','[]','pass');
INSERT INTO "cells" VALUES(4,2,2,'candidate','gate.agentic-webserver@s19',1,'strix','agentic-webserver','s19','main+197+204','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','122b3d720e8c54d2bf88518d9371dfb3b5b94f19','c1d63f03d7c8fc6dc2a6567e47dc504c6535d264','f443f40f49c85d374785fb5fe85003d2','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py", "job.kind": "atlas", "job.benchmark": "agentic-webserver", "job.params.iterations": "50", "job.params.wall_budget_s": "100000", "job.binary": "target/release/spark", "profile.model": "stand-in/27b", "profile.serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\""}','{"kind": "atlas", "expect": {"iterations": {"equals": 50.0}, "webserver_ok": {"min": 50.0}, "followed_directions": {"min": 50.0}, "s_per_turn": {"max_rise": "15%", "same_host": true}}, "cases": {}, "model": "stand-in/27b", "draw": null}','5117ff7b8f689fa0307c64f735e7fbe2','63338879e17c37b78642e475413869f0','3c2e4b02114c6aee0a80a2f5a9a82bdb',3,NULL,NULL,NULL,'[]',NULL,NULL,'{}','[]','pass');
INSERT INTO "cells" VALUES(5,3,3,'candidate','build',0,'strix',NULL,NULL,'main+197+204+211','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','0741c4889b83344632750d024694a7d9ce454a2b','60ac39743c7fca9096fc1f2166c04a0f30aa94d6','e708a6030daaa454cae5433ad7d0cc7b','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py"}','{}','1ca77787bb354bb654cc8ac427ed428a','','2c9c9ea25baad7d3f6043f5177f94d0d',2,'sources',NULL,NULL,'[]',NULL,NULL,'{}','[]','pass');
INSERT INTO "cells" VALUES(6,3,3,'candidate','gate.agentic-webserver@s19',1,'strix','agentic-webserver','s19','main+197+204+211','bfafb0da4b95d1dea3292c488cfafe844eaa63c8','0741c4889b83344632750d024694a7d9ce454a2b','60ac39743c7fca9096fc1f2166c04a0f30aa94d6','f443f40f49c85d374785fb5fe85003d2','{"target.vendor": "amd", "target.arch": "gfx1151", "target.env.ATLAS_SKIP_BUILD": "unset", "target.env.SKIP_ATLAS_BUILD": "unset", "target.env.ATLAS_KERNEL_NO_STRICT": "unset", "target.env.ATLAS_EXTRA_NVCC_FLAGS": "unset", "target.env.ATLAS_TARGET_HW": "strix-hip", "target.env.STANDIN_CONTROL": "/lab/control", "target.env.STANDIN_LEDGER": "/lab/ledger", "target.setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "target.build.run": "./build.py", "job.kind": "atlas", "job.benchmark": "agentic-webserver", "job.params.iterations": "50", "job.params.wall_budget_s": "100000", "job.binary": "target/release/spark", "profile.model": "stand-in/27b", "profile.serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\""}','{"kind": "atlas", "expect": {"iterations": {"equals": 50.0}, "webserver_ok": {"min": 50.0}, "followed_directions": {"min": 50.0}, "s_per_turn": {"max_rise": "15%", "same_host": true}}, "cases": {}, "model": "stand-in/27b", "draw": null}','5117ff7b8f689fa0307c64f735e7fbe2','63338879e17c37b78642e475413869f0','3c2e4b02114c6aee0a80a2f5a9a82bdb',3,'sources',NULL,NULL,'[]',3,NULL,'{"spec": "main+197+204", "how": "as asked"}','[]','pass');
CREATE TABLE gates (
	id INTEGER NOT NULL, 
	created DOUBLE NOT NULL, 
	finished DOUBLE, 
	origin VARCHAR NOT NULL, 
	identity VARCHAR NOT NULL, 
	spec VARCHAR NOT NULL, 
	stack_json JSON NOT NULL, 
	options JSON NOT NULL, 
	settings JSON NOT NULL, 
	targets JSON NOT NULL, 
	narrowed JSON NOT NULL, 
	cancelled BOOLEAN NOT NULL, 
	heads JSON, 
	verdict VARCHAR, 
	reason VARCHAR, 
	wants_post BOOLEAN NOT NULL, 
	announced VARCHAR, 
	PRIMARY KEY (id)
);
INSERT INTO "gates" VALUES(1,1.79890224760416531559e+09,1.79890224798881363864e+09,'gate','13a55e1b66f41f8d387c03647aa1ae35','main+197','{"spec": "main+197", "base_name": "main", "base": "bfafb0da4b95d1dea3292c488cfafe844eaa63c8", "base_tree": "456cdb70678d97001e4838e1112931945a274cf5", "prs": [{"number": 197, "branch": null, "head": "ef16c2b67fcc0fe27ab9acd6175eaa849db82409", "pinned": false, "subject": "Link pdl.cuh into the AMD trees", "state": "merged", "note": "", "conflicts": []}], "commit": "30e4330d7a56595cf4d1ed39876fc47f68b5ddaf", "tree": "03c72a664b7580323c998cf3386045b5ebd42442"}','{"targets": [], "build_only": false, "against": null, "fast": false, "rerun": false, "keep_going": false}','{"repo": "/lab/engine", "base": "main", "ignore": ["docs/**", "*.md", "/kernels/gb10/", "/kernels/r9700/"], "state": "/lab/.train", "ssh_config": null, "retries": 2, "reconnect": 1800.0, "keep_logs": 5000000000.0, "on_verdict": null, "targets": {"strix": {"host": ["local"], "vendor": "amd", "arch": "gfx1151", "required": true, "workdir": "/lab/boxes/strix", "lock": "/lab/boxes/strix/lock", "python": "python3", "env": {"ATLAS_SKIP_BUILD": null, "SKIP_ATLAS_BUILD": null, "ATLAS_KERNEL_NO_STRICT": null, "ATLAS_EXTRA_NVCC_FLAGS": null, "ATLAS_TARGET_HW": "strix-hip", "STANDIN_CONTROL": "/lab/control", "STANDIN_LEDGER": "/lab/ledger"}, "setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "identify": "echo cc 1", "sources": ["kernels/strix-hip"], "compat": ["hip/compat"], "needs": {"tools": [], "files": [], "disk": 1000000.0, "memory": 0.0, "memory_floor": 0.0}, "gpu": {"probe": false, "wait": 3600.0, "allow": []}, "wrap": null, "launcher": "direct", "sbatch": [], "build": {"run": "./build.py", "artifacts": [{"glob": "target/release/spark", "count": null}, {"glob": "target/release/libkernels.so", "count": null}], "objects": ["target/kernels/*.co"], "keep": [], "timeout": 7200.0}, "gates": [{"job": "agentic-webserver", "profile": "s19", "expect": {}}]}}, "profiles": {"r1short": {"model": "stand-in/flash", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "s19": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "small-kv": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}}, "cron": {"stacks": [], "label": null, "authors": [], "check_prs": false, "post": false, "tries": 3, "schedule": "*/10 * * * *"}, "forge": {"kind": null, "api": null, "repository": null}}','[{"name": "strix", "required": true, "findings": [{"rule": "cuda-only-intrinsic", "file": "kernels/gb10/common/embed.cu", "line": 8, "via": "kernels/strix-hip/common/embed.cu", "message": "Already in the base: `__float2bfloat16_rn` is not in HIP. Use `__float2bfloat16(x)`, which rounds to nearest even on both vendors."}], "gates": [["agentic-webserver", "s19"]], "host": ["local"], "vendor": "amd", "arch": "gfx1151"}]','[]',0,'{"notes": []}','fail','strix does not build',0,'fail');
INSERT INTO "gates" VALUES(2,1.79890224844738411905e+09,1.7989022490692410469e+09,'gate','0cb9822ca847370602ea8584953c0adc','main+197+204','{"spec": "main+197+204", "base_name": "main", "base": "bfafb0da4b95d1dea3292c488cfafe844eaa63c8", "base_tree": "456cdb70678d97001e4838e1112931945a274cf5", "prs": [{"number": 197, "branch": null, "head": "ef16c2b67fcc0fe27ab9acd6175eaa849db82409", "pinned": false, "subject": "Link pdl.cuh into the AMD trees", "state": "merged", "note": "", "conflicts": []}, {"number": 204, "branch": null, "head": "e70771f6740ce3380c64b9b0927569c3894ce239", "pinned": false, "subject": "Use the bfloat16 conversion that HIP has", "state": "merged", "note": "", "conflicts": []}], "commit": "122b3d720e8c54d2bf88518d9371dfb3b5b94f19", "tree": "c1d63f03d7c8fc6dc2a6567e47dc504c6535d264"}','{"targets": [], "build_only": false, "against": null, "fast": false, "rerun": false, "keep_going": false}','{"repo": "/lab/engine", "base": "main", "ignore": ["docs/**", "*.md", "/kernels/gb10/", "/kernels/r9700/"], "state": "/lab/.train", "ssh_config": null, "retries": 2, "reconnect": 1800.0, "keep_logs": 5000000000.0, "on_verdict": null, "targets": {"strix": {"host": ["local"], "vendor": "amd", "arch": "gfx1151", "required": true, "workdir": "/lab/boxes/strix", "lock": "/lab/boxes/strix/lock", "python": "python3", "env": {"ATLAS_SKIP_BUILD": null, "SKIP_ATLAS_BUILD": null, "ATLAS_KERNEL_NO_STRICT": null, "ATLAS_EXTRA_NVCC_FLAGS": null, "ATLAS_TARGET_HW": "strix-hip", "STANDIN_CONTROL": "/lab/control", "STANDIN_LEDGER": "/lab/ledger"}, "setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "identify": "echo cc 1", "sources": ["kernels/strix-hip"], "compat": ["hip/compat"], "needs": {"tools": [], "files": [], "disk": 1000000.0, "memory": 0.0, "memory_floor": 0.0}, "gpu": {"probe": false, "wait": 3600.0, "allow": []}, "wrap": null, "launcher": "direct", "sbatch": [], "build": {"run": "./build.py", "artifacts": [{"glob": "target/release/spark", "count": null}, {"glob": "target/release/libkernels.so", "count": null}], "objects": ["target/kernels/*.co"], "keep": [], "timeout": 7200.0}, "gates": [{"job": "agentic-webserver", "profile": "s19", "expect": {}}]}}, "profiles": {"r1short": {"model": "stand-in/flash", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "s19": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "small-kv": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}}, "cron": {"stacks": [], "label": null, "authors": [], "check_prs": false, "post": false, "tries": 3, "schedule": "*/10 * * * *"}, "forge": {"kind": null, "api": null, "repository": null}}','[{"name": "strix", "required": true, "findings": [], "gates": [["agentic-webserver", "s19"]], "host": ["local"], "vendor": "amd", "arch": "gfx1151"}]','[]',0,'{"notes": []}','pass','it builds on strix, and its gate passes',0,'pass');
INSERT INTO "gates" VALUES(3,1.79890224948395109172e+09,1.79890224969381928442e+09,'gate','4975421202f9831a185af3829c2dca34','main+197+204+211','{"spec": "main+197+204+211", "base_name": "main", "base": "bfafb0da4b95d1dea3292c488cfafe844eaa63c8", "base_tree": "456cdb70678d97001e4838e1112931945a274cf5", "prs": [{"number": 197, "branch": null, "head": "ef16c2b67fcc0fe27ab9acd6175eaa849db82409", "pinned": false, "subject": "Link pdl.cuh into the AMD trees", "state": "merged", "note": "", "conflicts": []}, {"number": 204, "branch": null, "head": "e70771f6740ce3380c64b9b0927569c3894ce239", "pinned": false, "subject": "Use the bfloat16 conversion that HIP has", "state": "merged", "note": "", "conflicts": []}, {"number": 211, "branch": null, "head": "183e051328386ec4aa454d13e714e7aa88445d2e", "pinned": false, "subject": "Explain how a kernel reaches AMD", "state": "merged", "note": "", "conflicts": []}], "commit": "0741c4889b83344632750d024694a7d9ce454a2b", "tree": "60ac39743c7fca9096fc1f2166c04a0f30aa94d6"}','{"targets": [], "build_only": false, "against": "main+197+204", "fast": false, "rerun": false, "keep_going": false}','{"repo": "/lab/engine", "base": "main", "ignore": ["docs/**", "*.md", "/kernels/gb10/", "/kernels/r9700/"], "state": "/lab/.train", "ssh_config": null, "retries": 2, "reconnect": 1800.0, "keep_logs": 5000000000.0, "on_verdict": null, "targets": {"strix": {"host": ["local"], "vendor": "amd", "arch": "gfx1151", "required": true, "workdir": "/lab/boxes/strix", "lock": "/lab/boxes/strix/lock", "python": "python3", "env": {"ATLAS_SKIP_BUILD": null, "SKIP_ATLAS_BUILD": null, "ATLAS_KERNEL_NO_STRICT": null, "ATLAS_EXTRA_NVCC_FLAGS": null, "ATLAS_TARGET_HW": "strix-hip", "STANDIN_CONTROL": "/lab/control", "STANDIN_LEDGER": "/lab/ledger"}, "setup": "export ATLAS_HOME=$TRAIN_WORKDIR/atlas", "identify": "echo cc 1", "sources": ["kernels/strix-hip"], "compat": ["hip/compat"], "needs": {"tools": [], "files": [], "disk": 1000000.0, "memory": 0.0, "memory_floor": 0.0}, "gpu": {"probe": false, "wait": 3600.0, "allow": []}, "wrap": null, "launcher": "direct", "sbatch": [], "build": {"run": "./build.py", "artifacts": [{"glob": "target/release/spark", "count": null}, {"glob": "target/release/libkernels.so", "count": null}], "objects": ["target/kernels/*.co"], "keep": [], "timeout": 7200.0}, "gates": [{"job": "agentic-webserver", "profile": "s19", "expect": {}}]}}, "profiles": {"r1short": {"model": "stand-in/flash", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "s19": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}, "small-kv": {"model": "stand-in/27b", "serve": "target/release/spark serve \"$TRAIN_MODEL\" --port \"$TRAIN_PORT\"", "env": {}, "ready": "/v1/models", "identify": null, "stop": null, "min_kv_tokens": 0, "faults": {"count": [], "allow": []}, "timeouts": {"ready": 3600.0, "smoke": 900.0, "stop": 180.0}}}, "cron": {"stacks": [], "label": null, "authors": [], "check_prs": false, "post": false, "tries": 3, "schedule": "*/10 * * * *"}, "forge": {"kind": null, "api": null, "repository": null}}','[{"name": "strix", "required": true, "findings": [], "gates": [["agentic-webserver", "s19"]], "host": ["local"], "vendor": "amd", "arch": "gfx1151"}]','[]',0,'{"notes": []}','pass','it builds on strix, and its gate passes',0,'pass');
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	gate_id INTEGER NOT NULL, 
	target VARCHAR NOT NULL, 
	host VARCHAR NOT NULL, 
	workdir VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	folder VARCHAR NOT NULL, 
	"plan" JSON, 
	trees JSON NOT NULL, 
	state VARCHAR NOT NULL, 
	received JSON NOT NULL, 
	progress JSON, 
	trouble VARCHAR, 
	PRIMARY KEY (id), 
	FOREIGN KEY(gate_id) REFERENCES gates (id), 
	UNIQUE (uid)
);
INSERT INTO "runs" VALUES(1,'train-20270102-150407-6426345930c9c',1,'strix','local','/lab/boxes/strix','candidate','runs/1/strix',NULL,'["03c72a664b7580323c998cf3386045b5ebd42442"]','done','["001-build", "002-gate.agentic-webserver@s19"]',NULL,NULL);
INSERT INTO "runs" VALUES(2,'train-20270102-150408-49031412576d7',2,'strix','local','/lab/boxes/strix','candidate','runs/2/strix',NULL,'["c1d63f03d7c8fc6dc2a6567e47dc504c6535d264"]','done','["001-build", "002-gate.agentic-webserver@s19"]',NULL,NULL);
INSERT INTO "runs" VALUES(3,'train-20270102-150409-524038298f5df',3,'strix','local','/lab/boxes/strix','candidate','runs/3/strix',NULL,'["60ac39743c7fca9096fc1f2166c04a0f30aa94d6"]','done','["001-build", "002-gate.agentic-webserver@s19"]',NULL,NULL);
CREATE TABLE scores (
	attempt_id INTEGER NOT NULL, 
	metric VARCHAR NOT NULL, 
	series VARCHAR NOT NULL, 
	value DOUBLE NOT NULL, 
	PRIMARY KEY (attempt_id, metric), 
	FOREIGN KEY(attempt_id) REFERENCES attempts (id)
);
INSERT INTO "scores" VALUES(3,'iterations','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'webserver_ok','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'followed_directions','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:wrote_project','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:wrote_tests','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:ran_tests','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:ran_server','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:curled','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'step:tore_down','f443f40f49c85d374785fb5fe85003d2',50.0);
INSERT INTO "scores" VALUES(3,'sum_wall_s','f443f40f49c85d374785fb5fe85003d2',4875.0);
INSERT INTO "scores" VALUES(3,'sum_agent_wall_s','f443f40f49c85d374785fb5fe85003d2',4675.0);
INSERT INTO "scores" VALUES(3,'sum_turns','f443f40f49c85d374785fb5fe85003d2',250.0);
INSERT INTO "scores" VALUES(3,'sum_tool_calls','f443f40f49c85d374785fb5fe85003d2',300.0);
INSERT INTO "scores" VALUES(3,'sum_completion_tokens','f443f40f49c85d374785fb5fe85003d2',75000.0);
INSERT INTO "scores" VALUES(3,'s_per_turn','f443f40f49c85d374785fb5fe85003d2',18.7);
INSERT INTO "scores" VALUES(3,'decode_tps','f443f40f49c85d374785fb5fe85003d2',16.0427807486631);
CREATE INDEX ix_gates_finished ON gates (finished);
CREATE INDEX ix_gates_identity ON gates (identity);
CREATE INDEX ix_gates_spec ON gates (spec);
CREATE INDEX ix_gates_wants_post ON gates (wants_post);
CREATE INDEX ix_runs_gate_id ON runs (gate_id);
CREATE INDEX runs_by_box ON runs (host, workdir, state);
CREATE INDEX runs_by_state ON runs (state);
CREATE INDEX attempts_by_job ON attempts (target, job);
CREATE INDEX attempts_by_time ON attempts (target, job, created);
CREATE INDEX ix_attempts_kernel_free_key ON attempts (kernel_free_key);
CREATE INDEX ix_attempts_series ON attempts (series);
CREATE INDEX ix_attempts_source_key ON attempts (source_key);
CREATE UNIQUE INDEX one_attempt_per_import ON attempts (imported) WHERE imported IS NOT NULL;
CREATE INDEX cells_by_status ON cells (series, status);
CREATE INDEX ix_cells_attempt_id ON cells (attempt_id);
CREATE INDEX ix_cells_gate_id ON cells (gate_id);
CREATE INDEX ix_cells_series ON cells (series);
CREATE INDEX ix_cells_source_key ON cells (source_key);
CREATE INDEX ix_cells_spec ON cells (spec);
CREATE INDEX ix_cells_tree ON cells (tree);
CREATE INDEX scores_by_value ON scores (series, metric, value);
COMMIT;
