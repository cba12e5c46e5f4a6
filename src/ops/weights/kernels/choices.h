/* A product's expert, counted from the first that the launch sees. It is `experts` if the index
 * names none at all, and more than that if another launch takes the product. */
FUNCTION u32 expert_of(STRUCT tensor_job job, u32 slot, u32 product)
{
    u32 index = load_one(job, slot, 4u,
                         OFFSET_OF(job.args.extra_form) +
                             product % job.args.batch * job.args.extra_steps[0] +
                             product / job.args.batch * job.args.extra_steps[1]);
    if (index - job.args.first_expert < job.args.experts)
        return index - job.args.first_expert;
    return index >= job.args.all_experts && job.args.first_expert == 0u ? job.args.experts : NO_ROW;
}
