"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("head", sa.String(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("number", "head"),
    )
    op.create_table(
        "gates",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("finished", sa.Double(), nullable=True),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("identity", sa.String(), nullable=False),
        sa.Column("spec", sa.String(), nullable=False),
        sa.Column("stack_json", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("settings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("targets", sa.JSON(), nullable=False),
        sa.Column("narrowed", sa.JSON(), nullable=False),
        sa.Column("cancelled", sa.Boolean(), nullable=False),
        sa.Column("heads", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("verdict", sa.String(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("wants_post", sa.Boolean(), nullable=False),
        sa.Column("announced", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_gates_finished"), "gates", ["finished"], unique=False)
    op.create_index(op.f("ix_gates_identity"), "gates", ["identity"], unique=False)
    op.create_index(op.f("ix_gates_spec"), "gates", ["spec"], unique=False)
    op.create_index(op.f("ix_gates_wants_post"), "gates", ["wants_post"], unique=False)
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("gate_id", sa.Integer(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("workdir", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("folder", sa.String(), nullable=False),
        sa.Column("plan", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("trees", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("received", sa.JSON(), nullable=False),
        sa.Column("progress", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("trouble", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["gate_id"],
            ["gates.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uid"),
    )
    op.create_index(op.f("ix_runs_gate_id"), "runs", ["gate_id"], unique=False)
    op.create_index("runs_by_box", "runs", ["host", "workdir", "state"], unique=False)
    op.create_index("runs_by_state", "runs", ["state"], unique=False)
    op.create_table(
        "attempts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("imported", sa.String(), nullable=True),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("spec", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=True),
        sa.Column("profile", sa.String(), nullable=True),
        sa.Column("series", sa.String(), nullable=False),
        sa.Column("conditions", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("source_key", sa.String(), nullable=False),
        sa.Column("kernel_free_key", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.Column("stopped_against", sa.Integer(), nullable=True),
        sa.Column("result_json", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("samples", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("record", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.ForeignKeyConstraint(
            ["stopped_against"],
            ["attempts.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("run_id", "name", name="one_attempt_per_name"),
    )
    op.create_index("attempts_by_job", "attempts", ["target", "job"], unique=False)
    op.create_index("attempts_by_time", "attempts", ["target", "job", "created"], unique=False)
    op.create_index(op.f("ix_attempts_kernel_free_key"), "attempts", ["kernel_free_key"], unique=False)
    op.create_index(op.f("ix_attempts_series"), "attempts", ["series"], unique=False)
    op.create_index(op.f("ix_attempts_source_key"), "attempts", ["source_key"], unique=False)
    op.create_index(
        "one_attempt_per_import", "attempts", ["imported"], unique=True, sqlite_where=sa.text("imported IS NOT NULL")
    )
    op.create_table(
        "cells",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("gate_id", sa.Integer(), nullable=True),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("step", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=True),
        sa.Column("profile", sa.String(), nullable=True),
        sa.Column("spec", sa.String(), nullable=False),
        sa.Column("base", sa.String(), nullable=False),
        sa.Column("commit", sa.String(), nullable=False),
        sa.Column("tree", sa.String(), nullable=False),
        sa.Column("series", sa.String(), nullable=False),
        sa.Column("conditions", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("rules", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("source_key", sa.String(), nullable=False),
        sa.Column("kernel_free_key", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=True),
        sa.Column("attempt_id", sa.Integer(), nullable=True),
        sa.Column("reused_by", sa.String(), nullable=True),
        sa.Column("skipped", sa.String(), nullable=True),
        sa.Column("hardware", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("diagnostics", sa.JSON(), nullable=False),
        sa.Column("reference_id", sa.Integer(), nullable=True),
        sa.Column("reference_cell_id", sa.Integer(), nullable=True),
        sa.Column("reference_facts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("drift", sa.JSON(), nullable=False),
        sa.Column("status", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["attempt_id"],
            ["attempts.id"],
        ),
        sa.ForeignKeyConstraint(
            ["gate_id"],
            ["gates.id"],
        ),
        sa.ForeignKeyConstraint(
            ["reference_cell_id"],
            ["cells.id"],
        ),
        sa.ForeignKeyConstraint(
            ["reference_id"],
            ["attempts.id"],
        ),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["runs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("cells_by_status", "cells", ["series", "status"], unique=False)
    op.create_index(op.f("ix_cells_attempt_id"), "cells", ["attempt_id"], unique=False)
    op.create_index(op.f("ix_cells_gate_id"), "cells", ["gate_id"], unique=False)
    op.create_index(op.f("ix_cells_series"), "cells", ["series"], unique=False)
    op.create_index(op.f("ix_cells_source_key"), "cells", ["source_key"], unique=False)
    op.create_index(op.f("ix_cells_spec"), "cells", ["spec"], unique=False)
    op.create_index(op.f("ix_cells_tree"), "cells", ["tree"], unique=False)
    op.create_table(
        "scores",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("metric", sa.String(), nullable=False),
        sa.Column("series", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"],
            ["attempts.id"],
        ),
        sa.PrimaryKeyConstraint("attempt_id", "metric"),
    )
    op.create_index("scores_by_value", "scores", ["series", "metric", "value"], unique=False)
