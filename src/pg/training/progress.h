/* Where report_progress of base/host.h goes. */
#pragma once

typedef void (*ProgressListener)(const char *stage, double fraction);

/* Takes the place of the notices, for the rest of the process. */
void listen_to_progress(ProgressListener listener);

/* Work that ends within a few seconds of this call gives no notice. */
void start_progress(void);
