import{Ct as e,Ft as t,It as g,M,Nn as i,St as a,Vt as o,Xt as s,_,_t as l,at as u,b,ct as f,dt as p,h,mr as m,n,ur as c,vt as v,w,wt as d,y}from"./index-Cj2lqEbt.js";import{t as S}from"./Bench-D_C-emnc.js";import{t as C}from"./source-D_Av7bhq.js";import{n as x,r,t as E}from"./usePreview-BFmiDyvQ.js";import{t as D}from"./values-DOVAc4kZ.js";import{t as O}from"./Review-BV7o7emE.js";import{n as k,t as A}from"./ReadOnly-ODk-2bak.js";import{t as j}from"./SaveBar-TEgHjPD7.js";import{t as T}from"./Snippet-JVeUve0b.js";var N=m(c(),1),P=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,F=i();function I(){let{name:e,version:t}=d({from:`/edit/template`}),[g,i]=[u(`template`,e,P,Number(t??0)),f()],o=1+Math.max(0,...(i.data??[]).filter(({metadata:t})=>t.name===e).map(({spec:e})=>e.version)),s=e?`template ${e} from ${new C(g.data??``).textAt([`spec`,`version`])}`:`template`,[l,p]=[M(`publish`),k(`template`,e)];return F.jsx(_,{title:e?`New version of ${e}`:`New template`,under:e?F.jsx(a,{to:`/templates/$name`,params:{name:e},children:e}):F.jsx(a,{to:`/templates`,children:`Templates`}),children:p?F.jsx(A,{lock:p}):l?F.jsx(b,{query:i,children:t=>F.jsx(b,{query:g,children:g=>F.jsx(L,{id:s,initial:e?new C(g).with([`spec`,`version`],String(o)).with([`spec`,`comment`],``).text:g,templates:t},s)})}):F.jsx(y,{children:`Writing a template takes the role author.`})})}function L({id:g,initial:M,templates:i}){let a=n(g),_=a.value??M,[u,f]=N.useState({}),[m,c]=N.useState({}),[w,d]=N.useState(),[y,k]=N.useState(),A=e(),T=x({text:_,values:D(u,w),searches:m},async({text:e,values:t,searches:g},M)=>{let i={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return v(p.POST(`/v1/previews/cluster`,{signal:M,body:{cluster:i,searches:g,draft:await l(e)}}))}),P=T.data?.entries??void 0;P&&P!==w&&d(P);let I=new C(_).textAt([`metadata`,`name`]),L=i.some(({metadata:e,status:t})=>e.name===I&&t.clusters>0),z=e=>()=>void l(_).then(t=>k({file:t,publish:e}));return F.jsxs(F.Fragment,{children:[F.jsxs(`div`,{className:`split`,children:[F.jsx(S,{text:_,onChange:a.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:T.data}),F.jsx(h,{title:`Preview`,children:F.jsx(b,{query:T,children:e=>F.jsxs(t,{defaultValue:`form`,children:[F.jsxs(t.List,{mb:`md`,children:[F.jsx(t.Tab,{value:`form`,children:`Form`}),F.jsx(t.Tab,{value:`manifests`,children:`Manifests`})]}),F.jsxs(t.Panel,{value:`form`,children:[!e.entries?.length&&F.jsx(s,{c:`dimmed`,children:`There are no fields to show.`}),F.jsx(r,{entries:e.entries??[],values:u,errors:E(e),onChange:({key:e},t)=>f({...u,[e]:t}),onSearch:(e,t)=>c({...m,[e]:t})})]}),F.jsx(t.Panel,{value:`manifests`,children:F.jsx(R,{preview:e})})]})})})]}),F.jsxs(j,{draft:a,children:[F.jsx(o,{variant:`filled`,onClick:z(!0),children:`Publish…`}),L&&F.jsx(o,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),y&&(y.publish?F.jsx(O,{title:`Publish ${I}`,verb:`Publish`,change:{files:[y.file]},onClose:()=>k(void 0),onStarted:a.discard,onReleased:()=>void A({to:`/templates/$name`,params:{name:I}})}):F.jsx(O,{title:`If all its clusters moved to this draft`,change:{files:[y.file],upgrade:{}},onClose:()=>k(void 0)}))]})}function R({preview:e}){return F.jsxs(g,{gap:`xs`,children:[F.jsx(s,{c:`dimmed`,children:e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),F.jsx(w,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>F.jsx(T,{label:e,text:`# ${e}
${t}`},e))]})}export{I as TemplateEditor};