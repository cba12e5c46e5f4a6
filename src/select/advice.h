/* Where the program's own circumstances are the likelier cause of a failure, these name them in its
 * text, in place of any advice to install a driver. */
#ifndef PK_ADVICE_H
#define PK_ADVICE_H

#include "select/step_results.h"

void advise_of_limits(struct step_result *result);
/* For a driver that is installed, and lists no device. */
void advise_of_home(struct step_result *result);

#endif
