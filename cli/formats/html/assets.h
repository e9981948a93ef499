/* The files of cli/formats/html/page, as the build embeds them. */
#pragma once

/* The template has the marks <!--style-->, <!--trace--> and <!--script-->, in that order. */
extern const char page_template[], page_style[], page_script[];
