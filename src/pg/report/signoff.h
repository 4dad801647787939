/* The guarantee, and what someone who approves the release puts their name to. */
#pragma once

#include "pg/report/report.h"

Card guarantee_card(const Report *report);

void put_sign_off(const Report *report);
