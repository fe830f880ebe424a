_target_: checklist_seeker.ChecklistSeeker
mode: chat
reminder: Before you answer, list for yourself what is still unclear about the task.
