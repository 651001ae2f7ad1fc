#!/usr/bin/env bash
source "$(dirname "$0")/../../scripts/setup" ""
exec speechmce run "$(cd "$(dirname "$0")" && pwd)" "$@"
